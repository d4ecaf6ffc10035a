"""A trained model: its detector, and what is known about it."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, FiniteFloat

from foveate.core.detector import Detector
from foveate.core.evaluation import Evaluation
from foveate.core.postprocess.novelty import Novelty

ONLY_CLASSIFIES = (
    "This model learned from whole images, so it can classify one but not find objects in it. "
    "To detect, give it boxes, or train with `crops` if its images are tight crops of objects."
)


@dataclass(frozen=True)
class Unboxed:
    """An object without a box that looks like a boxed one. If it was not `learned`, it was background."""

    example: str
    name: str
    label: str
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    learned: bool


@dataclass(frozen=True, eq=False)
class Model:
    """`reason` tells the user why this preset was chosen. `evaluation` is on held-out examples.

    `description` is one line on what a shipped model is for. `to_label` has the ids of the unlabelled photos,
    in the order in which their labels would help most.
    """

    detector: Detector
    preset: str
    reason: str
    evaluation: Evaluation
    description: Annotated[str, Field(max_length=300)] = ""
    to_label: tuple[str, ...] = ()
    novelty: Novelty | None = None
    look_alikes: tuple[Unboxed, ...] = ()
