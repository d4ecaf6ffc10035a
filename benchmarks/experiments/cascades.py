"""Boosted cascades of four stages on HOG, LBP or Haar features (2018 paper, section 5.3.1).

A feature is computed once for a scene, as a map with a cell for every 8×8 pixels. A window's
features are then the cells under it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.feature import hog, local_binary_pattern
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.experiments.data import SCENE, Views, compose
from benchmarks.experiments.sliding import CELLS, STRIDE
from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.htm.network import WINDOW
from foveate.core.imaging import images
from foveate.core.sensors.spaces import grey

STAGES = 4
HIT_RATE = 0.995  # the share of the positives that a stage must pass
TREES = 40  # in a stage, each of two levels
CANDIDATES = 400  # features that a stage chooses from
NEGATIVES = 1800  # for a stage, as in the paper
POOL = 40_000  # windows from which each stage draws the negatives that the ones before let through
OBJECTS_PER_SCENE = 6
MAP = SCENE // STRIDE
PLACES = MAP - CELLS + 1
LBP_PATTERNS = 59
VOTE_RADIUS = 1.5  # in strides: σ of the blur that counts a place's positive neighbours


def hog_map(rgb: Pixels) -> Floats:
    """Nine orientations in each cell, normalised over the block of 4×4 cells around it."""
    cells = hog(images.halve(grey(rgb)), 9, (4, 4), (MAP, MAP), "L1", feature_vector=False)[0, 0]
    cells = np.asarray(cv2.blur(cells, (2, 2)), np.float32)
    energy = cv2.blur((cells**2).sum(-1), (4, 4))
    # The small term keeps the faint gradients of a smooth ground from being raised to full strength.
    return np.asarray(cells / np.sqrt(energy + 1e-3 * energy.max() + 1e-20)[..., None], np.float32)


def lbp_map(rgb: Pixels) -> Floats:
    """The histogram of uniform local binary patterns in the 3×3 cells around each cell."""
    codes = local_binary_pattern(images.halve(grey(rgb)), 8, 1, "nri_uniform").astype(np.int64)
    cell = np.arange(len(codes)) * MAP // len(codes)
    slots = (cell[:, None] * MAP + cell) * LBP_PATTERNS + codes
    counts = np.bincount(slots.ravel(), minlength=MAP**2 * LBP_PATTERNS).reshape(MAP, MAP, -1)
    return np.asarray(cv2.blur(counts.astype(np.float32), (3, 3)), np.float32)


def haar_map(rgb: Pixels) -> Floats:
    """Edge, line and corner features of 12, 20 and 36 pixels, upright and slanted by 45°."""
    small = images.halve(images.halve(grey(rgb))).astype(np.float32)
    kernels = []
    for radius in (1, 2, 4):
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        for u, v in ((x, y), (x + y, x - y)):
            inside = (np.abs(u) <= radius) & (np.abs(v) <= radius)
            shapes = np.sign(u), np.sign(v), 2 * np.abs(u) < radius, 2 * np.abs(v) < radius, np.sign(u * v)
            kernels += [inside * (shape - shape[inside].mean()) for shape in shapes]
    return np.dstack([cv2.filter2D(small, -1, kernel)[::2, ::2] for kernel in kernels]).astype(np.float32)


FEATURES: dict[str, Callable[[Pixels], Floats]] = {"HOG": hog_map, "LBP": lbp_map, "Haar": haar_map}


@dataclass(frozen=True, eq=False)
class Stage:
    trees: HistGradientBoostingClassifier
    threshold: float

    def passes(self, features: Floats) -> NDArray[np.bool_]:
        if not len(features):
            return np.zeros(0, bool)
        return np.asarray(self.trees.decision_function(features) >= self.threshold)


@dataclass(frozen=True, eq=False)
class Cascades:
    """A cascade for each label. `offsets` lead from a window's corner in a flat map to its features."""

    feature: str
    offsets: Indices
    cascades: list[list[Stage]]

    @classmethod
    def learn(cls, feature: str, views: Views, rng: np.random.Generator) -> Self:
        """Negatives are the other labels' objects, parts of them and the black ground, as in the paper."""
        groups = np.array_split(rng.permutation(len(views)), -(-len(views) // OBJECTS_PER_SCENE))
        maps, objects = [], []
        for i, group in enumerate(groups):
            scene = compose(views[group], "black", rng)
            maps.append(FEATURES[feature](scene.rgb).astype(np.float16))
            objects.append(np.c_[np.full(len(group), i), np.rint(scene.squares[:, 1::-1] / STRIDE)])
        centred, label_ids = np.concatenate(objects).astype(int), views.label_ids[np.concatenate(groups)]
        others = rng.integers((len(groups), PLACES, PLACES), size=(POOL, 3))
        places = np.concatenate([centred, others])
        channels, flat = maps[0].shape[-1], np.stack(maps).ravel()
        del maps
        corners = places @ np.array([MAP * MAP, MAP, 1]) * channels
        choices = rng.integers((CELLS, CELLS, channels), size=(STAGES, CANDIDATES, 3))
        offsets = choices @ np.array([MAP * channels, channels, 1])
        features = [flat[corners[:, None] + stage] for stage in offsets]

        cascades = []
        for label in range(len(views.names)):
            near = np.zeros((len(groups), PLACES, PLACES), bool)
            for i, y, x in centred[label_ids == label]:
                half = WINDOW // 2 // STRIDE
                near[i, max(y - half, 0) : y + half + 1, max(x - half, 0) : x + half + 1] = True
            negatives = np.flatnonzero(~near[tuple(places.T)])
            cascades.append(
                _boost(features, np.flatnonzero(label_ids == label), negatives, len(centred), rng)
            )
        return cls(feature, offsets, cascades)

    def scores(self, rgb: Pixels) -> dict[str, Floats]:
        """The share of the windows around each place that pass all stages, `(labels, rows, columns)`.

        A threshold on it does the work of the paper's merge threshold.
        """
        cells = FEATURES[self.feature](rgb).astype(np.float16)
        corners = (np.arange(PLACES)[:, None] * MAP + np.arange(PLACES)).ravel() * cells.shape[-1]
        features = [cells.ravel()[corners[:, None] + stage].astype(np.float64) for stage in self.offsets]
        passed = np.zeros((len(self.cascades), PLACES**2), np.float32)
        for label, cascade in enumerate(self.cascades):
            alive = np.arange(PLACES**2)
            for stage, values in zip(cascade, features, strict=False):
                alive = alive[stage.passes(values if len(alive) == len(values) else values[alive])]
            passed[label, alive] = 1
        votes = [cv2.GaussianBlur(plane, (0, 0), VOTE_RADIUS) for plane in passed.reshape(-1, PLACES, PLACES)]
        return {self.feature: np.stack(votes, dtype=np.float32)}


def _boost(
    features: list[Floats], positives: Indices, negatives: Indices, objects: int, rng: np.random.Generator
) -> list[Stage]:
    """Stages, each against the negatives that are left. The first `objects` rows are centred objects."""
    stages: list[Stage] = []
    for values in features:
        if not len(negatives):
            break
        # Centred objects of other labels are few in the pool, yet they are the hard ones: give them half.
        weights = np.where(negatives < objects, len(negatives) / max(int((negatives < objects).sum()), 1), 1)
        drawn = rng.choice(negatives, min(NEGATIVES, len(negatives)), False, weights / weights.sum())
        trees = HistGradientBoostingClassifier(
            learning_rate=0.2, max_iter=TREES, max_depth=2, max_bins=16, min_samples_leaf=5, random_state=0
        )
        rows = np.concatenate([positives, drawn])
        trees.fit(values[rows], np.arange(len(rows)) < len(positives))
        threshold = np.quantile(trees.decision_function(values[positives]), 1 - HIT_RATE)
        stages.append(Stage(trees, float(threshold)))
        negatives = negatives[stages[-1].passes(values[negatives])]
    return stages
