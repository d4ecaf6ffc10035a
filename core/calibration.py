"""Makes a confidence mean what it says: of detections at 0.8, about 8 in 10 are right."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foveate.core.arrays import Floats
from foveate.core.learning.losses import sigmoid

EXTREME = 1e-5  # shares are kept this far from 0 and 1, where the logit is infinite
PRIOR_WEIGHT = 2.0  # raising it needs more examples to move a calibration from where it starts
ROUNDS = 500
LEAST_SLOPE = 0.1

Weight = Annotated[float, Field(ge=-100, le=100)]


@dataclass(frozen=True)
class Calibration:
    """Platt scaling: a logistic regression on the classifier's logit and the log of attention's salience."""

    slope: Weight = 1
    salience: Weight = 1
    offset: Weight = 0

    def apply(self, shares: Floats, salience: Floats) -> Floats:
        weights = np.array([self.slope, self.salience, self.offset], np.float32)
        return sigmoid(_evidence(shares, salience) @ weights)

    def fitted(self, shares: Floats, salience: Floats, right: NDArray[np.bool_]) -> "Calibration":
        """Moved toward the verdicts on held-out detections, by as much as their number warrants."""
        evidence = _evidence(shares, salience).astype(np.float64)
        prior = weights = np.array([self.slope, self.salience, self.offset], np.float64)
        # A bound on the curvature in place of the curvature itself makes every step go downhill.
        curvature = evidence.T @ evidence / 4 + PRIOR_WEIGHT * np.eye(3)
        for _ in range(ROUNDS):
            errors = sigmoid(evidence @ weights) - right
            weights = weights - np.linalg.solve(
                curvature, evidence.T @ errors + PRIOR_WEIGHT * (weights - prior)
            )
        slope, weight, offset = weights.tolist()
        return Calibration(max(slope, LEAST_SLOPE), max(weight, 0), offset)


def _evidence(shares: Floats, salience: Floats) -> Floats:
    evidence = np.ones((len(shares), 3), np.float32)
    shares = shares.clip(EXTREME, 1 - EXTREME)
    evidence[:, 0], evidence[:, 1] = np.log(shares / (1 - shares)), np.log(np.maximum(salience, EXTREME))
    return evidence
