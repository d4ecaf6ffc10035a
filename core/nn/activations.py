"""The two squashing functions, whose difference from a target is the gradient of cross-entropy."""

import numpy as np

from foveate.core.arrays import Floats


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))  # unlike exp, tanh cannot overflow


def softmax(logits: Floats) -> Floats:
    """Along the last axis."""
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))
