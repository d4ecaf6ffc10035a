"""Trains a `ConvNet` with Muon (Jordan et al. 2024), which converges in a few hundred steps."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from foveate.core import parallel
from foveate.core.arrays import Floats
from foveate.core.errors import FoveateError
from foveate.core.nn.conv import Conv
from foveate.core.nn.conv_net import ConvNet
from foveate.core.progress import Progress

Loss = Callable[[Floats], tuple[float, Floats]]
"""From a network's outputs to the loss, and to its gradient with respect to them."""

BatchSampler = Callable[[Generator], tuple[Floats, Loss]]
"""Draws a batch of input maps, and the loss that knows their right answers."""

# Fixed rather than one for each core, so that a seed gives the same model on every machine.
BATCHES_PER_STEP = 2
MOMENTUM = 0.85
SQUARES_MOMENTUM = 0.98
WARM_UP_STEPS = 10
MAX_LOSS_GROWTH = 20  # over the worst step of the warm-up; a loss past it, or not finite, has diverged
ADAM_RATE_FRACTION = 0.2
# An odd quintic that, applied a few times, moves every singular value close to 1 (Jordan et al., 2024).
QUINTIC = 3.4445, -4.7750, 2.0315
QUINTIC_ROUNDS = 3


def train(
    start: ConvNet,
    sample_batch: BatchSampler,
    steps: int,
    rate: float,
    rng: Generator,
    progress: Progress,
    stage: str,
    decay: float = 0,
) -> ConvNet:
    """A trained copy of `start`.

    Hidden weights follow their orthogonalised momentum (Muon); biases and the last layer follow Adam.
    The rate falls linearly to zero. A long training needs a weight `decay`, which only Muon applies.
    """
    net = deepcopy(start)
    parameters = net.parameters
    momenta = [np.zeros_like(parameter) for parameter in parameters]
    squares = [np.zeros_like(parameter) for parameter in parameters]
    history = []

    def update(step: int, pace: np.float32, arrays: Sequence[Floats]) -> None:
        parameter, momentum, square, *addends = arrays
        gradient = sum(addends[1:], addends[0])
        momentum += (1 - MOMENTUM) * (gradient - momentum)
        if parameter.ndim > 1 and parameter is not net.layers[-1].weights:
            parameter *= 1 - pace * np.float32(decay)
            parameter -= pace * _orthogonalised(MOMENTUM * momentum + (1 - MOMENTUM) * gradient)
        else:
            square += (1 - SQUARES_MOMENTUM) * (gradient * gradient - square)
            spread = np.sqrt(square / (1 - SQUARES_MOMENTUM**step)) + 1e-8
            parameter -= pace * ADAM_RATE_FRACTION * momentum / spread

    with parallel.pool() as each:
        for step in range(1, steps + 1):
            pace = np.float32(rate * min(step / WARM_UP_STEPS, 1 - (step - 1) / steps))
            losses, parts = zip(
                *each(partial(_gradients, net, sample_batch), rng.spawn(BATCHES_PER_STEP)), strict=True
            )
            history.append(sum(losses))
            if not np.median(history[-WARM_UP_STEPS:]) <= MAX_LOSS_GROWTH * max(history[:WARM_UP_STEPS]):
                raise FoveateError(
                    f"The training diverged while {stage}. Try another seed, or another preset."
                )
            list(each(partial(update, step, pace), zip(parameters, momenta, squares, *parts, strict=True)))
            progress(step / steps, stage)
    return net


def dropout(maps: Floats, probability: float, rng: Generator) -> None:
    """Zero some values in place, and scale up the others (Srivastava et al. 2014)."""
    maps *= rng.integers(256, size=maps.shape, dtype=np.uint8) >= round(256 * probability)
    maps /= 1 - probability


def standardising(net: ConvNet, mean: Floats, whitening: Floats) -> ConvNet:
    """Fold an input transform into a network: the result gives for `x` what `net` gave for its whitening.

    That is `(x - mean) @ whitening`. The first layer must not pad, as none from `ConvNet.new` does.
    """
    first = net.layers[0]
    weights = whitening @ first.weights
    folded = Conv(weights, first.bias - (mean @ weights).sum((0, 1)))
    return replace(net, layers=(folded, *net.layers[1:]))


def unstandardising(net: ConvNet, mean: Floats, whitening: Floats) -> ConvNet:
    """Undoes `standardising`, to go on learning. An untaught network has nothing to keep."""
    if not net.layers[-1].weights.any():
        return net
    return standardising(net, -mean @ whitening, np.linalg.inv(whitening))


def _gradients(net: ConvNet, sample_batch: BatchSampler, rng: Generator) -> tuple[float, Sequence[Floats]]:
    maps, loss = sample_batch(rng)
    outputs, tape = net.forward(maps)
    value, gradient = loss(outputs)
    return value, net.backward(tape, gradient)


def _orthogonalised(update: Floats) -> Floats:
    """Newton–Schulz iteration, which runs on the small Gram matrix and is applied to the update once."""
    matrix = update.reshape(-1, update.shape[-1])
    gram = matrix.T @ matrix
    scale = np.linalg.norm(gram) + np.float32(1e-20)  # at least the largest eigenvalue
    gram, identity = gram / scale, np.eye(len(gram), dtype=np.float32)
    total = identity / np.sqrt(scale)
    a, b, c = QUINTIC
    for _ in range(QUINTIC_ROUNDS):
        factor = a * identity + b * gram + c * gram @ gram
        gram, total = factor @ gram @ factor, total @ factor
    return np.asarray(matrix @ total, np.float32).reshape(update.shape)
