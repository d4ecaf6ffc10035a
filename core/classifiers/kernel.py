"""Kernel ridge regression on half-whitened principal components, with a class for the background.

With a few objects of each label, it names unseen ones better than a neural network or a k-NN does, and it
is solved in one step. Some training windows serve as Nyström landmarks, which bounds its cost.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.random import Generator

from foveate.core import sampling
from foveate.core.arrays import Floats, Indices, StoredFloats, StoredHalves, require_shape
from foveate.core.nn.activations import softmax
from foveate.core.nn.graph import Graph, Session, Value, scalar

MIN_LANDMARKS = 768
WHITENING = 0.23  # 0 keeps each component's variance and 0.5 evens them out
SHARPNESS = 0.8  # raising it makes a landmark speak only for windows very like it
RIDGE = 0.03
JITTER = 1e-3  # keeps the equations solvable when landmarks repeat
LOGIT_SCALE = 8  # from a regression on 0 and 1 to logits; calibration corrects it
POWER_ROUNDS = 2
MAX_ANALYSED = 3000  # windows from which the components are found
BLOCK = 2048
MIN_HARD_PROBABILITY = 0.15  # of any label in a window of background; below it, no threshold lets it through
MINING_WEIGHTS = 1, 2, 4, 8, 16, 32  # what a window that is still hard gains in each round


@dataclass(frozen=True, eq=False)
class KernelClassifier:
    """`anchors` are the Nyström landmarks. `weights` is `(landmarks, labels + 1)`, background last."""

    mean: StoredFloats
    projection: StoredHalves
    anchors: StoredHalves
    weights: StoredFloats
    kind: Literal["kernel"] = "kernel"

    def __post_init__(self) -> None:
        require_shape("mean", self.mean, None)
        require_shape("projection", self.projection, len(self.mean), None)
        require_shape("anchors", self.anchors, None, self.projection.shape[1])
        require_shape("weights", self.weights, len(self.anchors), None)

    @property
    def dimensions(self) -> int:
        return len(self.mean)

    @property
    def labels(self) -> int:
        return int(self.weights.shape[1]) - 1

    def predict(self, beliefs: Floats) -> Floats:
        scores = [self._scores(beliefs[i : i + BLOCK])[0] for i in range(0, len(beliefs), BLOCK)]
        logits = np.concatenate(scores or [self.weights[:0]]) * np.float32(LOGIT_SCALE)
        return softmax(logits)[:, :-1]

    @cached_property
    def _scores(self) -> Session:
        graph = Graph()
        return graph.compile(graph.op("MatMul", self._emit_kernel(graph), self.weights))

    def _emit_kernel(self, graph: Graph) -> Value:
        """The Gaussian kernel between belief vectors and landmarks, both of unit length once projected."""
        points = _emit_points(graph, self.mean, self.projection.astype(np.float32))
        cosines = graph.op("MatMul", points, SHARPNESS * self.anchors.T.astype(np.float32))
        return graph.op("Exp", graph.op("Sub", cosines, scalar(SHARPNESS)))


def learn(
    beliefs: Floats,
    label_ids: Indices,
    labels: int,
    rng: Generator,
    components: int = 224,
    max_landmarks: int = 2048,
    negatives: Floats | None = None,
) -> KernelClassifier:
    """`label_ids` holds `labels` for a window of background.

    `components` and `max_landmarks` bound the cost of `predict`. `negatives` are more background, for
    hard-negative mining: those that the classifier gives a label are added, and it is solved again.
    """
    by_label = (rng.permutation(np.flatnonzero(label_ids == label)) for label in range(labels + 1))
    order = np.fromiter(sampling.round_robin(by_label), np.int64)
    mean, projection = _components(beliefs[order[:MAX_ANALYSED]], components, rng)
    graph = Graph()
    count = np.clip(len(order) // 2, MIN_LANDMARKS, max_landmarks)
    landmarks = graph.compile(_emit_points(graph, mean, projection))(beliefs[order[:count]])[0]
    weights = np.zeros((len(landmarks), labels + 1), np.float32)
    blank = KernelClassifier(mean, projection.astype(np.float16), landmarks.astype(np.float16), weights)

    equations = _NormalEquations(blank)
    equations.add(beliefs, label_ids)
    classifier, negatives = equations.solved(), beliefs[:0] if negatives is None else negatives
    for weight in MINING_WEIGHTS:
        probabilities = classifier.predict(negatives)
        if not len(hard := negatives[probabilities.max(1) >= MIN_HARD_PROBABILITY]):
            break
        equations.add(hard, np.full(len(hard), labels), weight)
        classifier = equations.solved()
    return classifier


class _NormalEquations:
    """Those of ridge regression on the landmarks of `blank`. Windows may be added between two solutions."""

    def __init__(self, blank: KernelClassifier) -> None:
        graph, self._blank = Graph(), blank
        self._kernel = graph.compile(blank._emit_kernel(graph))
        exact = blank.anchors.astype(np.float64)  # rounding would cost the matrix its positive definiteness
        self._gram = np.asfortranarray(
            RIDGE * np.exp(SHARPNESS * (exact @ exact.T - 1)) + JITTER * np.eye(len(exact))
        )
        self._moments = np.zeros(blank.weights.shape)

    def add(self, beliefs: Floats, label_ids: Indices, weight: float = 1) -> None:
        from scipy.linalg import blas  # serving does without SciPy

        for start in range(0, len(beliefs), BLOCK):
            kernel = self._kernel(beliefs[start : start + BLOCK])[0].astype(np.float64)
            targets = label_ids[start : start + BLOCK, None] == np.arange(self._blank.labels + 1)
            self._gram = blas.dsyrk(weight, kernel.T, beta=1, c=self._gram, overwrite_c=True)
            self._moments += weight * (kernel.T @ targets)

    def solved(self) -> KernelClassifier:
        from scipy.linalg import solve

        weights = solve(self._gram, self._moments, assume_a="pos", lower=False)
        return replace(self._blank, weights=weights.astype(np.float32))


def _emit_points(graph: Graph, mean: Floats, projection: Floats) -> Value:
    centred = graph.op("Sub", graph.input([None, len(mean)]), mean)
    return graph.op("LpNormalization", graph.op("MatMul", centred, projection))


def _components(beliefs: Floats, count: int, rng: Generator) -> tuple[Floats, Floats]:
    """The mean, and the leading principal axes with their whitening, by randomised power iteration."""
    mean = beliefs.mean(0)
    centred = beliefs - mean
    axes = rng.standard_normal((len(mean), min(count, len(mean))), np.float32)
    for _ in range(POWER_ROUNDS):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    variances, turn = np.linalg.eigh(np.cov((centred @ axes).T))
    gains = (variances.clip(0) / (variances.max() + 1e-12) + 1e-4) ** -WHITENING
    return mean, (axes @ turn * gains).astype(np.float32)
