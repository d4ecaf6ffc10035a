"""A trained model: its detector, and what is known about it."""

from dataclasses import dataclass

from foveate.core.detector import Detector
from foveate.core.evaluation import Evaluation


@dataclass(frozen=True, eq=False)
class Model:
    """`reason` tells the user why this preset was chosen. `evaluation` is on held-out examples."""

    detector: Detector
    preset: str
    reason: str
    evaluation: Evaluation
