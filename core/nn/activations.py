"""Sigmoid and softmax, and the cross-entropy whose gradient is their difference from a target."""

import numpy as np

from foveate.core.arrays import Floats


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))  # unlike exp, tanh cannot overflow


def softmax(logits: Floats) -> Floats:
    """Along the last axis."""
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def cross_entropy(logits: Floats, targets: Floats) -> Floats:
    """Binary cross-entropy of each logit. Its gradient is `sigmoid(logits) - targets`."""
    return np.asarray(np.maximum(logits, 0) - logits * targets + np.log1p(np.exp(-np.abs(logits))))
