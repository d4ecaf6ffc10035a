"""One box for each object: of detections that overlap, the strongest stays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
TINY = np.float32(1e-6)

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
    def for_examples(cls, examples: Sequence[Example]) -> "Nms":
        """Allows as much overlap as the examples' objects have, such as a logo on a labelled bottle."""
        worst = []
        for example in examples:
            if len(xyxy := example.xyxy[:BLOCK]) > 1:
                overlaps = np.array(_overlaps(xyxy, xyxy))
                worst.append((overlaps * (1 - np.eye(len(xyxy)))).max(2))
        if not worst:
            return cls()
        iou, inside = np.percentile(np.concatenate(worst, 1), RARE, axis=1) + SLACK
        return cls(float(np.clip(iou, cls.iou, MAX_IOU)), float(np.clip(inside, cls.inside, 1)))

    def keep(self, xyxy: Boxes, strength: Floats, label_ids: Indices | None = None) -> Indices:
        """Strongest first."""
        order = np.argsort(-strength, kind="stable")
        alive = np.ones(len(order), bool)
        labels = order if label_ids is None else label_ids[order]
        for stronger, weaker in sorted(self._clashes(xyxy[order], labels)):
            if alive[stronger]:
                alive[weaker] = False
        return order[alive]

    def _clashes(self, xyxy: Boxes, label_ids: Indices) -> Iterator[tuple[int, int]]:
        """A sweep from left to right, so that a crowded image does not compare every box with every other."""
        by_left = np.argsort(xyxy[:, 0])
        swept, labels = xyxy[by_left], label_ids[by_left]
        for start in range(0, len(swept), BLOCK):
            some = slice(start, start + BLOCK)
            near = slice(start, np.searchsorted(swept[:, 0], swept[some, 2].max()))
            iou, inside = _overlaps(swept[some], swept[near])
            repeated = (iou > self.same_label_iou) & (labels[some, None] == labels[near])
            for a, b in by_left[
                start + np.argwhere(repeated | (iou > self.iou) | (inside > self.inside))
            ].tolist():
                if a != b:
                    yield min(a, b), max(a, b)


def _overlaps(a: Boxes, b: Boxes) -> tuple[Floats, Floats]:
    """The shared area of each pair, over their union and over the smaller one."""
    shared, own, other = boxes.intersections(a, b), boxes.areas(a)[:, None] + TINY, boxes.areas(b) + TINY
    return np.asarray(shared / (own + other - shared), np.float32), shared / np.minimum(own, other)
