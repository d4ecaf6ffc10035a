"""What is asked of a model about one image, and what it answers."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from foveate.app.schemas.common import (
    AnyRegion,
    Box,
    FromJson,
    ImageSize,
    Options,
    Problem,
    Proportion,
    Reply,
)
from foveate.app.schemas.examples import LabelledBox

MODEL_DIGEST = "Model-Digest"
"""A reply's header: the SHA-256 of the file of the version that answered."""


MAX_MARKS = 1000

Length = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class DetectOptions(Options):
    min_confidence: Proportion | None = None
    """By default, the model's own threshold."""
    labels: list[str] = Field([])
    """Only these labels. By default, all."""
    max_detections: Annotated[int, Field(ge=1)] | None = None
    """Only this many of the most confident."""
    region: AnyRegion | None = None
    """Only objects whose centre lies in the box `x0,y0,x1,y1`, the circle `x,y,radius` or the polygon
    `x,y,x,y,x,y…`. Boxes stay in pixels of the whole image."""
    min_size: Length | None = None
    """Only objects whose box has a longer side of at least this many pixels."""
    max_size: Length | None = None
    """And of at most this many."""
    zeros: bool = False
    """Count labels that were not found as 0. CSV gets a row even for an image with nothing, and the
    columns `model`, `version`, `threshold` and `warnings`."""

    @model_validator(mode="after")
    def _sizes_in_order(self) -> Self:
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise ValueError("`min_size` is above `max_size`")
        return self


class FindOptions(DetectOptions):
    boxes: Annotated[list[LabelledBox], FromJson, Field(min_length=1, max_length=MAX_MARKS)]
    """A few of the objects, as for an example."""


class Guess(Reply):
    label: str = Field(examples=["bird"])
    confidence: float = Field(examples=[0.97])


class Detection(Reply):
    label: str
    confidence: float
    box: Box
    alternatives: list[Guess] = Field([])
    """Up to three other labels that are likely for this object, most confident first."""


class Answer(Reply):
    model: str
    version: int
    image: ImageSize


class DetectResult(Answer):
    model_config = ConfigDict(
        json_schema_extra={
            "example": {
                "model": "demo",
                "version": 1,
                "image": {"width": 512, "height": 512},
                "detections": [
                    {
                        "label": "bird",
                        "confidence": 0.97,
                        "box": {"x_min": 12, "y_min": 40, "x_max": 131, "y_max": 160},
                        "alternatives": [],
                    }
                ],
                "counts": {"bird": 1},
                "truncated": False,
                "threshold": 0.35,
                "warnings": [],
            }
        }
    )

    detections: list[Detection]
    """Most confident first."""
    counts: dict[str, int]
    """How many of each label were found, before `max_detections` cut the list."""
    truncated: bool
    threshold: float | None = None
    """The lowest confidence that counted."""
    warnings: list[str] = Field([])
    """Why this result may not be trusted, as when the image is unlike all of the model's examples."""


class BatchItem(Reply):
    """One part of a batch. It has either a `result` or an `error`."""

    file: str
    result: DetectResult | None = None
    error: Problem | None = None


class BatchResult(Reply):
    results: list[BatchItem]


class ClassifyResult(Answer):
    labels: list[Guess]
    """Every label, most confident first. What is left of 1 is "none of these"."""


class Window(Reply):
    box: Box
    salience: float


class AttentionResult(Answer):
    windows: list[Window]
    maxima: list[tuple[int, int]]
    """The peaks of the saliency map, as `x, y`."""
    centroids: list[tuple[int, int]]
