"""Models, their versions, and how to train one."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, JsonValue, WithJsonSchema

from foveate.app.schemas.common import MAX_NUMBER, FromCorners, FromJson, Options, Reply
from foveate.app.schemas.evaluation import Evaluation
from foveate.core.presets import Preset


class ImportOptions(Options):
    partial: bool = False
    """Only some of the objects in the zip's photos are boxed. It is kept with each example."""


class ExportOptions(Options):
    format: Literal["coco", "yolo", "voc"] = "coco"
    """Only `coco` imports again without loss. The others hold boxes alone."""


class TrainOptions(ImportOptions):
    preset: Preset = Preset.auto
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    fresh: bool = False
    """Use nothing of earlier trainings, so that the same seed and examples give the same model."""
    crops: bool | None = None
    """Whether images in class folders are tight crops of objects to find, or scenes to classify. By default
    their shapes decide."""
    network: Annotated[dict[str, JsonValue] | None, FromJson, WithJsonSchema({"type": "string"})] = None
    """Instead of a preset, the papers' system with these parts: `{"sensors": […], "levels": […]}`."""


class VersionInfo(Reply):
    version: int
    preset: str
    reason: str
    """Why this preset was chosen."""
    description: str = ""
    """What a shipped model is for."""
    labels: list[str]
    threshold: float
    """The default `min_confidence`."""
    evaluation: Evaluation
    """On examples that were held out of training."""
    bytes: int
    created_at: datetime


class ModelInfo(Reply):
    name: str = Field(examples=["tools"])
    description: str = Field("", examples=["Taught to find hammer, pliers and saw."])
    """One line on what it is for."""
    pretrained: bool
    """Pretrained models come from files, and cannot be changed."""
    version: int | None
    """The serving version, which the next three fields describe. Null until the first training ends."""
    preset: str | None
    labels: list[str]
    evaluation: Evaluation | None
    examples: int
    versions: list[VersionInfo]


class ModelList(Reply):
    models: list[ModelInfo]
    """In the order of their names."""
    total: int = Field(0, examples=[1])
    """How many there are, on all pages."""
    default: str = Field("demo", examples=["demo"])
    """The model of a request that names none."""
    photo_default: str = Field("common", examples=["common"])
    """The same for the web page and for DeepStack's plain route."""
    presets: dict[str, str] = Field({each.value: each.description for each in Preset})
    """Those that a training can ask for, each with a line on it."""


class LookAlike(Reply):
    example: str
    """The id of the photo that it is in."""
    name: str
    label: str
    box: FromCorners
    learned: bool
    """True if training taught it to itself. Otherwise it was learned as background."""


class LookAlikes(Reply):
    look_alikes: list[LookAlike]
    """Objects without a box that look like the boxed ones: up to 5,000."""


class ModelChange(Options):
    version: int = Field(ge=1, le=MAX_NUMBER, examples=[1])
    """The version to serve."""
