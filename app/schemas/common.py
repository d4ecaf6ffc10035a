"""Names, boxes, pages and errors, as every resource writes them."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema
from pydantic_core import from_json

NAME = r"[a-z0-9][a-z0-9_-]{0,63}"
REFERENCE = rf"{NAME}(@[1-9][0-9]{{0,8}})?"
MAX_NUMBER = 999_999_999  # fits a database's integer
MAX_CORNERS = 200  # of a region

Name = Annotated[str, Field(pattern=f"^{NAME}$")]
Reference = Annotated[str, Field(pattern=f"^{REFERENCE}$")]
Proportion = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Coordinate = Annotated[float, Field(ge=-MAX_NUMBER, le=MAX_NUMBER, allow_inf_nan=False)]


def _numbers(value: object) -> tuple[float, ...]:
    """Of text with commas, a sequence, or a sequence of points. There are none if any is not finite."""
    with suppress(ValueError, TypeError):
        numbers = tuple(float(number) for part in _parts(value) for number in _parts(part))
        return numbers if math.isfinite(sum(numbers)) else ()
    return ()


def _parts(value: object) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else str(value).split(",")


def _corners(value: object) -> tuple[float, ...]:
    match _numbers(value):
        case (x0, y0, x1, y1) as corners if x0 < x1 and y0 < y1:
            return corners
    raise ValueError("give x0,y0,x1,y1 in pixels, with each minimum below its maximum")


def _shape(value: object) -> tuple[float, ...]:
    match numbers := _numbers(value):
        case (_, _, _, _):
            return _corners(numbers)
        case (_, _, radius) if radius > 0:
            return numbers
    if len(numbers) in range(6, 2 * MAX_CORNERS + 1, 2):
        return numbers
    raise ValueError(
        f"give x0,y0,x1,y1 in pixels, or a circle's x,y,radius, or x,y of 3 to {MAX_CORNERS} corners"
    )


Region = Annotated[
    tuple[Coordinate, Coordinate, Coordinate, Coordinate],
    BeforeValidator(_corners),
    WithJsonSchema({"type": "string", "description": "x0,y0,x1,y1 in pixels"}),
]
AnyRegion = Annotated[
    tuple[Coordinate, ...],
    BeforeValidator(_shape),
    WithJsonSchema({"type": "string", "description": "x0,y0,x1,y1; x,y,radius; or a polygon's x,y,x,y,…"}),
]


def _parsed(value: object) -> object:
    return from_json(value, allow_inf_nan=False) if isinstance(value, str | bytes) else value


FromJson = BeforeValidator(_parsed)
"""Takes a value as JSON text too, which is how a query string or a form carries it."""


class Reply(BaseModel):
    """Unknown fields are ignored, so that a client can read a later server's replies."""

    model_config = ConfigDict(use_attribute_docstrings=True, from_attributes=True)


class Options(BaseModel):
    """Unknown fields are refused, so that a misspelt one does not pass for its default."""

    model_config = ConfigDict(use_attribute_docstrings=True, extra="forbid")


class Box(Reply):
    """Pixels of the upright, full-size image. The maxima are exclusive."""

    x_min: int
    y_min: int
    x_max: int
    y_max: int

    @classmethod
    def of(cls, xyxy: Iterable[float]) -> Self:
        """The nearest box of whole pixels, at least one pixel wide and high."""
        x0, y0, x1, y1 = map(round, xyxy)
        x1, y1 = max(x1, 1), max(y1, 1)
        return cls(x_min=min(x0, x1 - 1), y_min=min(y0, y1 - 1), x_max=x1, y_max=y1)

    @property
    def xyxy(self) -> tuple[int, int, int, int]:
        return self.x_min, self.y_min, self.x_max, self.y_max


FromCorners = Annotated[Box, BeforeValidator(lambda box: Box.of(box) if isinstance(box, tuple) else box)]
"""A box that the core holds as a tuple."""


class ExactBox(Reply):
    """A box as it was labelled, with any fractions of a pixel."""

    x_min: Coordinate
    y_min: Coordinate
    x_max: Coordinate
    y_max: Coordinate

    @classmethod
    def of(cls, xyxy: Iterable[float]) -> Self:
        x0, y0, x1, y1 = (round(value, 3) for value in xyxy)
        return cls(x_min=x0, y_min=y0, x_max=x1, y_max=y1)

    @property
    def xyxy(self) -> tuple[float, float, float, float]:
        return self.x_min, self.y_min, self.x_max, self.y_max


class ImageSize(Reply):
    width: int
    height: int


class Page(Options):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    offset: Annotated[int, Field(ge=0, le=MAX_NUMBER)] = 0


class Download(Reply):
    """Published weights that are on their way. `received` and `size` are in bytes."""

    weights: str = Field(examples=["facebook/detr-resnet-50"])
    received: int
    size: int


class Problem(Reply):
    """An error, as RFC 9457 writes it."""

    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    detail: str = Field(examples=["There is no model named 'tools'. Train one, or list the models."])
    """The cause, and what to do about it."""
    download: Download | None = Field(None, exclude_if=lambda value: value is None)
    """With 503, what the request waits for."""
