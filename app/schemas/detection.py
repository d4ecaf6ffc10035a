"""What is asked of a model about one image, and what it answers."""

from typing import Annotated

from pydantic import ConfigDict, Field

from foveate.app.schemas.common import Box, ImageSize, Options, Problem, Proportion, Region, Reply

MODEL_DIGEST = "Model-Digest"
"""A reply's header: the SHA-256 of the file of the version that answered."""


class DetectOptions(Options):
    min_confidence: Proportion | None = None
    """By default, the model's own threshold."""
    labels: list[str] = Field([])
    """Only these labels. By default, all."""
    max_detections: Annotated[int, Field(ge=1)] | None = None
    """Only this many of the most confident."""
    region: Region | None = None
    """Only objects whose centre lies in `x0,y0,x1,y1`. Boxes stay in pixels of the whole image."""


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
            }
        }
    )

    detections: list[Detection]
    """Most confident first."""
    counts: dict[str, int]
    """How many of each label were found, before `max_detections` cut the list."""
    truncated: bool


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
