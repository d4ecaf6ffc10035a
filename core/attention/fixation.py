"""The second look: each window at a standard size, in which a network finds the object's mask and edges."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.core import boxes, cores, images
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.htm.whitened import POOL
from foveate.core.learning.losses import sigmoid, softmax

SIDE = 64
NODE_STEP = 2
CELLS = SIDE // (NODE_STEP * POOL)
FILL = 0.75  # of the view, by a box's longer side; the rest leaves room to correct the box
BATCH_PIXELS = 16 * SIDE**2  # bounds the memory that a crowded image takes
ALIASING = 1.5  # the most that a view shrinks its source by

# A cell's channels: the logit of the mask, then those of its being the object's leftmost, top, rightmost
# and bottom point.
MASK, EDGES = 0, slice(1, 5)
CHANNELS = 5
EDGE_WEIGHT = 4.0
NEAR = 2  # cells around an edge's likeliest place that it is averaged over
MIDDLES = (np.arange(CELLS, dtype=np.float32) + 0.5) / CELLS


def frames(xyxy: Boxes) -> Boxes:
    """The square around each box that a fixation sees."""
    sides = np.maximum(boxes.extents(xyxy).max(1, keepdims=True), 1) / FILL
    return boxes.around(boxes.centres(xyxy), sides)


class Retina:
    """Resamples boxes of one image without aliasing, from copies of it that are halved as needed."""

    def __init__(self, image: Pixels) -> None:
        self._halves = {0: image}

    def views(self, xyxy: Boxes, side: int = SIDE) -> Pixels:
        """`(n, side, side, 3)`. Past the image's border, its last pixels repeat."""
        stack = np.empty((len(xyxy), side, side, 3), np.uint8)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for view, matrix in zip(stack, _matrices(xyxy, side), strict=True):
            level = 0
            while min(matrix[0, 0], matrix[1, 1]) > ALIASING and min(self._halves[level].shape[:2]) > 1:
                level, matrix = level + 1, (matrix - [0, 0, 0.5]) / 2
                if level not in self._halves:
                    self._halves[level] = images.halve(self._halves[level - 1])
            cv2.warpAffine(self._halves[level], matrix, (side, side), view, flags, cv2.BORDER_REPLICATE)
        return stack

    def inspect(
        self, look: Callable[[Pixels], Sequence[Floats]], xyxy: Boxes, side: int = SIDE
    ) -> list[Floats]:
        """What `look` makes of the views of one or more boxes, in batches that the cores share."""
        size = max(1, min(BATCH_PIXELS // side**2, math.ceil(len(xyxy) / cores.available())))
        batches = [xyxy[start : start + size] for start in range(0, len(xyxy), size)]
        parts = cores.shared(lambda batch: look(self.views(batch, side)), batches)
        return [np.concatenate(each) for each in zip(*parts, strict=True)]


def tightened(evidence: Floats, seen: Boxes) -> Boxes:
    """The boxes that a network's outputs `(n, CHANNELS, CELLS, CELLS)` give within the frames `seen`."""
    chances = _extremes(evidence).sum(3)
    chances *= np.abs(np.arange(CELLS) - chances.argmax(2)[..., None]) <= NEAR
    edges = chances @ MIDDLES / chances.sum(2)
    low, high = edges[:, :2], np.maximum(edges[:, 2:], edges[:, :2] + 0.5 / CELLS)
    origin, sides = seen[:, :2], boxes.extents(seen)
    return np.concatenate([origin + low * sides, origin + high * sides], 1)


@dataclass(frozen=True, eq=False)
class Targets:
    """`masks` is `(n, CELLS, CELLS)`. `edges`, `(n, 4, CELLS)`, shares each between its two nearest cells."""

    masks: Floats
    edges: Floats

    @classmethod
    def of(cls, owners: NDArray[np.uint16], numbers: list[int], xyxy: Boxes, seen: Boxes) -> "Targets":
        """For the objects with these `numbers` in `owners` and these boxes, in the frames `seen`."""
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        shown = np.array(
            [cv2.warpAffine(owners, m, (SIDE, SIDE), flags=flags) for m in _matrices(seen, SIDE)]
        )
        own = (shown == np.array(numbers, np.uint16)[:, None, None]).astype(np.float32)
        masks = cv2.resize(own.reshape(-1, SIDE), (CELLS, CELLS * len(own)), interpolation=cv2.INTER_AREA)
        places = (xyxy - np.tile(seen[:, :2], 2)) / np.tile(boxes.extents(seen), 2)
        gaps = np.abs(places.clip(MIDDLES[0], MIDDLES[-1])[..., None] - MIDDLES) * CELLS
        return cls(np.asarray(masks, np.float32).reshape(-1, CELLS, CELLS), np.maximum(1 - gaps, 0))

    def gradient(self, outputs: Floats) -> Floats:
        """Of cross-entropy on the mask and on the edges, for outputs `(n, CELLS, CELLS, CHANNELS)`."""
        gradient = np.empty_like(outputs)
        gradient[..., MASK] = sigmoid(outputs[..., MASK]) - self.masks
        chances = _extremes(outputs.transpose(0, 3, 1, 2))
        errors = EDGE_WEIGHT * chances * (1 - self.edges / (chances.sum(3) + 1e-20))[..., None]
        errors[:, 0::2] = errors[:, 0::2].swapaxes(2, 3)
        gradient[..., EDGES] = errors.transpose(0, 2, 3, 1)
        return gradient


def _extremes(evidence: Floats) -> Floats:
    """The chance of each cell to be each extreme point: `(n, 4, across the edge, along the edge)`."""
    logits = evidence[:, EDGES].copy()
    logits[:, 0::2] = evidence[:, EDGES][:, 0::2].swapaxes(2, 3)
    return softmax(logits.reshape(len(logits), 4, -1)).reshape(logits.shape)


def _matrices(xyxy: Boxes, side: int) -> Iterator[NDArray[np.float64]]:
    """For each box, the map from a pixel of its view to a pixel of the image."""
    for left, top, right, bottom in xyxy.tolist():
        across, down = (right - left) / side, (bottom - top) / side
        yield np.array([[across, 0, left + across / 2 - 0.5], [0, down, top + down / 2 - 0.5]])
