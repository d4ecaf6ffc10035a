"""The classifier of `catalogue`: nearest-neighbour matching against a gallery, with open-set rejection.

Two crops are compared by the Chamfer similarity of their patches, which forgives crumpling and partial cover.
Nothing is trained, so a label is added or removed in moments.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from foveate.core import parallel
from foveate.core.arrays import Floats, StoredFloats, StoredSignedBytes, require_shape
from foveate.core.catalogue import colours
from foveate.core.catalogue.crop_memory import COLUMNS, COMPONENTS, DIMENSIONS, PATCHES, ROWS
from foveate.core.nn.activations import softmax

BYTE_STEP = np.float32(1 / 200)  # a component of a unit vector hardly ever passes 0.6
WEIGHTS = colours.central(COLUMNS, ROWS, 0.35)
COLOUR_WEIGHT = 0.3
SHORTLIST = 32  # entries whose patches are matched, out of those that are nearest on the whole
COHORT, COHORT_WEIGHT = 5, 0.5  # the runners-up, whose scores say how well a stranger would match
STRANGER = 0.55  # the least that one of them counts for: among few labels, the best would have no rivals
UNKNOWN = 0.345  # the normalised score at which a window is as likely to show none of the labels
FEW_LABELS, FEW_LABELS_MARGIN = 12, 0.07  # with fewer, strangers score higher: a single label by so much
CLOSEST_STRANGERS, HUBNESS_WEIGHT = 5, 0.5  # a plain pack is somewhat like everything: it is a hub
TEMPERATURE = 0.015


@dataclass(frozen=True, eq=False)
class Gallery:
    """Each entry has its `patches`, its colour histogram, and its label's index in `label_ids`.

    Each label's `hubness` is how much better strangers match it than they match the median label, or 0.
    """

    patches: StoredSignedBytes
    histograms: StoredFloats
    label_ids: tuple[Annotated[int, Field(ge=0)], ...]
    hubness: StoredFloats
    kind: Literal["gallery"] = "gallery"

    def __post_init__(self) -> None:
        require_shape("patches", self.patches, len(self.label_ids), PATCHES, COMPONENTS)
        require_shape("histograms", self.histograms, len(self.label_ids), colours.DIMENSIONS)
        require_shape("hubness", self.hubness, self.labels)

    @classmethod
    def of(cls, beliefs: list[Floats], label_ids: list[int], strangers: list[Floats]) -> Self:
        """`strangers` show none of the labels. They measure hubness, as in Z-norm."""
        patches, histograms = zip(*map(_parts, beliefs), strict=True)
        rounded = [np.rint(each / BYTE_STEP).clip(-127, 127).astype(np.int8) for each in patches]
        plain = cls(
            np.array(rounded),
            np.array(histograms),
            tuple(label_ids),
            np.zeros(max(label_ids) + 1, np.float32),
        )
        closest = np.sort(parallel.map(plain.similarities, strangers), 0)[-CLOSEST_STRANGERS:].mean(0)
        return replace(plain, hubness=np.maximum(closest - np.median(closest), 0))

    @property
    def dimensions(self) -> int:
        return DIMENSIONS

    @cached_property
    def labels(self) -> int:
        return max(self.label_ids) + 1

    def predict(self, beliefs: Floats) -> Floats:
        """Scores are normalised by a cohort, as in speaker verification (Auckenthaler et al. 2000)."""
        similarities = np.array(parallel.shared(self.similarities, list(beliefs)), np.float32)
        scores = similarities.reshape(-1, self.labels) - HUBNESS_WEIGHT * self.hubness
        runners_up = np.sort(scores, 1)[:, -COHORT - 1 : -1]
        cohort = np.maximum(runners_up, STRANGER).sum(1) + STRANGER * (COHORT - runners_up.shape[1])
        normalised = scores - COHORT_WEIGHT * cohort[:, None] / COHORT
        unknown = UNKNOWN + FEW_LABELS_MARGIN * max(1 - self.labels / FEW_LABELS, 0)
        return softmax(np.c_[normalised, np.full(len(scores), unknown, np.float32)] / TEMPERATURE)[:, :-1]

    def similarities(self, belief: Floats) -> Floats:
        """For each label, that of its best entry; 0 if none was shortlisted."""
        patches, histogram = _parts(belief)
        by_colour = COLOUR_WEIGHT * self.histograms @ histogram
        near = np.argsort(-(self._pooled @ _pooled(patches) / 2 + by_colour))[:SHORTLIST]
        known = self.patches[near].reshape(-1, COMPONENTS) * BYTE_STEP
        cosines = (known @ patches.T).reshape(len(near), PATCHES, PATCHES)
        scores = np.zeros(self.labels, np.float32)
        chamfer = (cosines.max(1) + cosines.max(2)) @ WEIGHTS / 2
        np.maximum.at(scores, np.take(self.label_ids, near), chamfer + by_colour[near])
        return scores

    @cached_property
    def _pooled(self) -> Floats:
        return np.array([_pooled(each * BYTE_STEP) for each in self.patches])


def _parts(belief: Floats) -> tuple[Floats, Floats]:
    patches, histogram = np.split(belief, [PATCHES * COMPONENTS])
    return patches.reshape(PATCHES, COMPONENTS), histogram


def _pooled(patches: Floats) -> Floats:
    mean = WEIGHTS @ patches
    return np.asarray(mean / (np.linalg.norm(mean) + np.float32(1e-6)))
