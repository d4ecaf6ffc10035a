"""A trained model: its detector, and what is known about it."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from foveate.core.detector import Detector
from foveate.core.evaluation import Evaluation


@dataclass(frozen=True, eq=False)
class Model:
    """`reason` tells the user why this preset was chosen. `evaluation` is on held-out examples.

    `description` is one line on what a shipped model is for.
    """

    detector: Detector
    preset: str
    reason: str
    evaluation: Evaluation
    description: Annotated[str, Field(max_length=300)] = ""
