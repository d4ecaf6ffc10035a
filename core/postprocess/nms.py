"""Non-maximum suppression, hard and soft."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core import boxes
from foveate.core.arrays import Floats, Indices
from foveate.core.boxes import Boxes
from foveate.core.examples import Example

BLOCK = 256
RARE = 98  # the percentile of the examples' overlaps that is still allowed
SLACK = 0.05
MAX_IOU = 0.7
SOFT_SIGMA = 0.25  # of soft-NMS; raising it lets more second boxes on one object through
NESTED_IOU = 0.5  # what a box inside another counts as there, unless objects may be nested

Proportion = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Nms:
    """Two boxes are one object if their IoU is above `iou`, or over `inside` of either is in the other.

    Boxes of the same label are one object above `same_label_iou` too.
    """

    iou: Proportion = 0.45
    inside: Proportion = 0.7
    same_label_iou: Proportion = 1

    @classmethod
    def for_examples(cls, examples: Sequence[Example]) -> Nms:
        """Allows as much overlap as the examples' objects have, such as a logo on a labelled bottle."""
        worst = []
        for example in examples:
            if len(xyxy := example.xyxy[:BLOCK]) > 1:
                overlaps = np.array(boxes.overlaps(xyxy[:, None], xyxy))
                worst.append((overlaps * (1 - np.eye(len(xyxy)))).max(2))
        if not worst:
            return cls()
        iou, inside = np.percentile(np.concatenate(worst, 1), RARE, axis=1) + SLACK
        return cls(float(np.clip(iou, cls.iou, MAX_IOU)), float(np.clip(inside, cls.inside, 1)))

    def keep(self, xyxy: Boxes, strength: Floats, label_ids: Indices | None = None) -> Indices:
        """Greedy NMS: the indices of the boxes that stay, strongest first."""
        order = np.argsort(-strength, kind="stable")
        alive = np.ones(len(order), bool)
        labels = order if label_ids is None else label_ids[order]
        pairs = np.concatenate([np.zeros((0, 2), np.int64), *self._clashes(xyxy[order], labels)])
        stronger, weaker = pairs[np.argsort(pairs[:, 0])].T
        bounds = np.searchsorted(stronger, np.arange(len(order) + 1)).tolist()
        for box, (start, stop) in enumerate(pairwise(bounds)):
            if start < stop and alive[box]:
                alive[weaker[start:stop]] = False
        return order[alive]

    def _clashes(self, xyxy: Boxes, label_ids: Indices) -> Iterator[Indices]:
        """Ordered pairs that are one object, by a sweep from the left, so that not all are compared."""
        by_left = np.argsort(xyxy[:, 0])
        swept, labels = xyxy[by_left], label_ids[by_left]
        for start in range(0, len(swept), BLOCK):
            some = slice(start, start + BLOCK)
            near = slice(start, np.searchsorted(swept[:, 0], swept[some, 2].max()))
            iou, inside = boxes.overlaps(swept[some, None], swept[near])
            repeated = (iou > self.same_label_iou) & (labels[some, None] == labels[near])
            is_one_object = repeated | (iou > self.iou) | (inside > self.inside)
            yield np.sort(by_left[start + np.argwhere(np.triu(is_one_object, 1))], axis=1)


def soft_nms(xyxy: Boxes, scores: Floats, *, nested: bool = False) -> Floats:
    """Lower each score for every stronger box that overlaps it (Gaussian soft-NMS, Bodla et al. 2017)."""
    scores, waiting = scores.copy(), np.ones(len(xyxy), bool)
    for _ in range(len(xyxy)):
        best = int(np.where(waiting, scores, -1).argmax())
        waiting[best] = False
        iou, inside = boxes.overlaps(xyxy[best], xyxy)
        overlap = iou if nested else np.maximum(iou, NESTED_IOU * inside)
        scores *= np.exp(-((overlap * waiting) ** 2) / SOFT_SIGMA)
    return scores
