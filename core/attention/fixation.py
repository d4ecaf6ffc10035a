"""The second look: each window at a standard size, in which a network finds the object's mask and edges."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.core import boxes, images
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.htm.whitened import POOL
from foveate.core.learning.losses import sigmoid, softmax

SIDE = 64
NODE_STEP = 2
CELLS = SIDE // (NODE_STEP * POOL)
FILL = 0.82  # of the view, by a box's longer side; the rest leaves room to correct the box
BATCH_PIXELS = 32 * SIDE**2  # bounds the memory that a crowded image takes
ALIASING = 1.5  # the most that a view shrinks its source by

# A cell's channels: the logit of the mask, then its evidence that the left, top, right or bottom edge
# of the box lies in its column or row.
MASK, EDGES = 0, slice(1, 5)
CHANNELS = 5
EVIDENCE = 0.25  # the weight of one cell in the sum along its column or row
EDGE_WEIGHT = 4.0
MIDDLES = (np.arange(CELLS, dtype=np.float32) + 0.5) / CELLS


def frames(xyxy: Boxes) -> Boxes:
    """The square around each box that a fixation sees."""
    sides = np.maximum(boxes.extents(xyxy).max(1, keepdims=True), 1) / FILL
    return boxes.around(boxes.centres(xyxy), sides)


def views(image: Pixels, xyxy: Boxes, side: int = SIDE) -> Iterator[Pixels]:
    """Stacks of the boxes, resampled to `(side, side)`. Past the image's border its last pixels repeat."""
    halves, batch = [image], max(1, BATCH_PIXELS // side**2)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for start in range(0, len(xyxy), batch):
        matrices = list(_matrices(xyxy[start : start + batch], side))
        stack = np.empty((len(matrices), side, side, 3), np.uint8)
        for view, matrix in zip(stack, matrices, strict=True):
            level = 0
            while min(matrix[0, 0], matrix[1, 1]) > ALIASING and min(halves[level].shape[:2]) > 1:
                level, matrix = level + 1, (matrix - [0, 0, 0.5]) / 2
                if level == len(halves):
                    halves.append(images.halve(halves[-1]))
            cv2.warpAffine(halves[level], matrix, (side, side), view, flags, cv2.BORDER_REPLICATE)
        yield stack


def tightened(evidence: Floats, seen: Boxes) -> Boxes:
    """The boxes that a network's outputs `(n, CHANNELS, CELLS, CELLS)` give within the frames `seen`."""
    edges = softmax(_edge_logits(evidence)) @ MIDDLES
    low, high = edges[:, :2], np.maximum(edges[:, 2:], edges[:, :2] + 0.5 / CELLS)
    origin, sides = seen[:, :2], boxes.extents(seen)
    return np.concatenate([origin + low * sides, origin + high * sides], 1)


@dataclass(frozen=True, eq=False)
class Targets:
    """`masks` is `(n, CELLS, CELLS)`; `edges` shares each edge between its two nearest cells, `(n, 4, CELLS)`."""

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
        errors = EDGE_WEIGHT * EVIDENCE * (softmax(_edge_logits(outputs.transpose(0, 3, 1, 2))) - self.edges)
        gradient[..., EDGES][..., 0::2] = errors[:, 0::2].transpose(0, 2, 1)[:, None]
        gradient[..., EDGES][..., 1::2] = errors[:, 1::2].transpose(0, 2, 1)[:, :, None]
        return gradient


def _edge_logits(evidence: Floats) -> Floats:
    logits = np.empty((len(evidence), 4, CELLS), np.float32)
    logits[:, 0::2], logits[:, 1::2] = evidence[:, EDGES][:, 0::2].sum(2), evidence[:, EDGES][:, 1::2].sum(3)
    return logits * np.float32(EVIDENCE)


def _matrices(xyxy: Boxes, side: int) -> Iterator[NDArray[np.float64]]:
    """For each box, the map from a pixel of its view to a pixel of the image."""
    for left, top, right, bottom in xyxy.tolist():
        across, down = (right - left) / side, (bottom - top) / side
        yield np.array([[across, 0, left + across / 2 - 0.5], [0, down, top + down / 2 - 0.5]])
