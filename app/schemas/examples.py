"""Single examples: an image and its boxes or label."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, model_validator

from foveate.app.schemas.common import ExactBox, FromJson, ImageSize, Options, Page, Reply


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
    partial: bool | None = None
    """Objects may lack their boxes; with no boxes at all, the photo is unlabelled. Left out of a correction,
    it stays as it was, except that an unlabelled photo is then taken as fully labelled."""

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
    partial: bool = False
    """Whether it may hold more objects than those. If it also has no boxes, it is unlabelled."""
    image_url: str
    """Upright and in a format that browsers show. A large image is reduced."""
    thumbnail_url: str
    original_url: str


class ExampleQuery(Page):
    label: str | None = None
    """Only examples that hold this label."""
    unlabelled: bool | None = None
    """Only the photos that wait for labels, those that would help most first; or only the others."""


class ExamplePage(Reply):
    examples: list[ExampleInfo]
    total: int
    """How many examples match, on all pages."""
    labels: dict[str, int]
    """How many objects of each label all of the model's examples hold."""
    unlabelled: int = 0
    """How many of the model's photos wait for labels."""


class Relabelled(Reply):
    changed: int
    """How many examples now have other labels."""
    deleted: int
    """How many cut-outs and whole images went with their label."""
    labels: dict[str, int]
    """How many objects of each label the examples now hold."""
