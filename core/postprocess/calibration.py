"""Confidence calibration: of detections at 0.8, about 8 in 10 are right."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foveate.core.arrays import Floats
from foveate.core.nn.activations import sigmoid

EXTREME = 1e-5  # probabilities are kept this far from 0 and 1, where the logit is infinite
PRIOR_WEIGHT = 2.0  # raising it needs more examples to move a calibration from where it starts
ROUNDS = 500
MIN_SLOPE = 0.05

Weight = Annotated[float, Field(ge=-100, le=100)]


@dataclass(frozen=True)
class Calibration:
    """Platt scaling: a logistic regression on the classifier's probability and attention's salience.

    `slope` weighs the probability's logit, `share` its log, which unlike the logit ends at certainty, and
    `salience` the log of the salience.
    """

    slope: Weight = 1
    share: Weight = 0
    salience: Weight = 1
    offset: Weight = 0

    def apply(self, probabilities: Floats, salience: Floats) -> Floats:
        return sigmoid(_evidence(probabilities, salience) @ self._weights)

    def fitted(self, probabilities: Floats, salience: Floats, right: NDArray[np.bool_]) -> Calibration:
        """Fit to held-out detections, with a Gaussian prior around the present weights."""
        evidence, weights = _evidence(probabilities, salience), self._weights
        # A bound on the curvature in place of the curvature itself makes every step go downhill.
        inverse = np.linalg.inv(evidence.T @ evidence / 4 + PRIOR_WEIGHT * np.eye(len(weights)))
        for _ in range(ROUNDS):
            errors = sigmoid(evidence @ weights) - right
            weights = weights - inverse @ (evidence.T @ errors + PRIOR_WEIGHT * (weights - self._weights))
        slope, share, salient, offset = weights.tolist()
        # More evidence must never mean less confidence.
        slope = max(slope, MIN_SLOPE)
        return Calibration(slope, max(share, -slope), max(salient, 0), offset)

    @property
    def _weights(self) -> Floats:
        return np.array([self.slope, self.share, self.salience, self.offset], np.float32)


def _evidence(probabilities: Floats, salience: Floats) -> Floats:
    odds = np.full((len(probabilities), 4), np.e, np.float32)
    odds[:, 1], odds[:, 2] = probabilities.clip(EXTREME, 1 - EXTREME), np.maximum(salience, EXTREME)
    odds[:, 0] = odds[:, 1] / (1 - odds[:, 1])
    return np.log(odds)
