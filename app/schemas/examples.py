"""Single examples: an image and its boxes or label."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, model_validator

from foveate.app.schemas.common import ExactBox, FromJson, ImageSize, Options, Reply


class LabelledBox(Reply):
    """A detection has this shape too, so a corrected result can be sent back as it is."""

    label: str
    box: ExactBox


class Annotation(Options):
    """A box for each object in a photo, or one label for the whole image. No boxes: a negative example."""

    model_config = ConfigDict(
        json_schema_extra={
            "example": {
                "boxes": [{"label": "bolt", "box": {"x_min": 12, "y_min": 40, "x_max": 131, "y_max": 160}}]
            }
        }
    )

    boxes: Annotated[list[LabelledBox] | None, FromJson] = None
    label: str | None = None

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if (self.boxes is None) == (self.label is None):
            raise ValueError("give either `boxes` (empty for a negative example) or a `label`")
        return self


class ExampleInfo(Reply):
    id: str
    """A hash of the image's bytes."""
    name: str
    kind: Literal["cutout", "window", "photo"]
    split: Literal["train", "validation", "test"] | None
    """The folder that it came in. `validation` examples tune a model, and `test` examples only score it."""
    image: ImageSize
    label: str | None
    """The label of a cut-out or window."""
    boxes: list[LabelledBox]
    """The objects of a photo."""
    image_url: str
    """Upright and in a format that browsers show. A large image is reduced."""
    thumbnail_url: str
    original_url: str


class ExamplePage(Reply):
    examples: list[ExampleInfo]
    total: int
    """How many examples match, on all pages."""
    labels: dict[str, int]
    """How many objects of each label all of the model's examples hold."""
