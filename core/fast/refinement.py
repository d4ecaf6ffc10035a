"""The refinement head: for each RoI, a mask, four extreme points (Zhou et al. 2019) and a predicted IoU."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.core import boxes, parallel
from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.boxes import Boxes
from foveate.core.fast import planes
from foveate.core.fast.whitened import POOL
from foveate.core.imaging import images
from foveate.core.nn.activations import cross_entropy, sigmoid, softmax
from foveate.core.nn.graph import Session

SIDE = 64
NODE_STEP = 2
CELLS = SIDE // (NODE_STEP * POOL)
FILL = 0.75  # of the RoI, by a box's longer side; the rest leaves room to correct the box
BATCH_PIXELS = 16 * SIDE**2  # bounds the memory that a crowded image takes
ALIASING = 1.5  # the most that an RoI shrinks its source by

# A cell's channels: the logit of the mask, those of its being the object's leftmost, top, rightmost and
# bottom point, and its part in the logit of the predicted IoU.
MASK, EDGES, IOU = 0, slice(1, 5), 5
CHANNELS = 6
EDGE_WEIGHT, IOU_WEIGHT = 4.0, 16.0
MIN_IOU, MAX_IOU = 0.3, 0.8  # the box's IoU with an object
NEAR = 2  # cells around an edge's likeliest place that it is averaged over
MIDDLES = (np.arange(CELLS, dtype=np.float32) + 0.5) / CELLS


def frames(xyxy: Boxes) -> Boxes:
    """The square RoI around each box."""
    sides = np.maximum(boxes.extents(xyxy).max(1, keepdims=True), 1) / FILL
    return boxes.around(boxes.centres(xyxy), sides)


class RoiResampler:
    """Resamples RoIs of one image without aliasing, from a mipmap that is built as needed."""

    def __init__(self, image: Pixels) -> None:
        self._halves = {0: image}

    def rois(self, xyxy: Boxes, side: int = SIDE) -> Pixels:
        """`(n, side, side, 3)`. Past the image's border, its last pixels repeat."""
        stack = np.empty((len(xyxy), side, side, 3), np.uint8)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for roi, matrix in zip(stack, _matrices(xyxy, side), strict=True):
            level = 0
            while min(matrix[0, 0], matrix[1, 1]) > ALIASING and min(self._halves[level].shape[:2]) > 1:
                level, matrix = level + 1, (matrix - [0, 0, 0.5]) / 2
                if level not in self._halves:
                    self._halves[level] = images.halve(self._halves[level - 1])
            cv2.warpAffine(self._halves[level], matrix, (side, side), roi, flags, cv2.BORDER_REPLICATE)
        return stack

    def inspect(self, session: Session, xyxy: Boxes, side: int = SIDE) -> list[Floats]:
        """Run `session` on the senses of one or more RoIs, in batches that the cores share."""
        size = max(1, BATCH_PIXELS // side**2)
        batches = [xyxy[start : start + size] for start in range(0, len(xyxy), size)]
        parts = parallel.shared(lambda batch: session(*planes.sense(self.rois(batch, side))), batches)
        return [np.concatenate(each) for each in zip(*parts, strict=True)]


def refined_boxes(maps: Floats, seen: Boxes) -> Boxes:
    """Decode the head's outputs `(n, CHANNELS, CELLS, CELLS)` into boxes within the RoIs `seen`."""
    corners = _places(_extremes(maps).sum(3)).reshape(-1, 2, 2)
    return np.asarray(seen[:, None, :2] + corners * boxes.extents(seen)[:, None]).reshape(-1, 4)


def predicted_iou(maps: Floats) -> Floats:
    """How well each refined box fits an object, from 0 at `MIN_IOU` to 1 at `MAX_IOU` (as in IoU-Net)."""
    return sigmoid(maps[:, IOU].mean((1, 2)))


@dataclass(frozen=True, eq=False)
class Targets:
    """Each RoI's mask `(CELLS, CELLS)` and normalised box. Both are zero if it has no object."""

    masks: Floats
    places: Boxes

    @classmethod
    def of(cls, instances: NDArray[np.uint16], numbers: Indices, xyxy: Boxes, seen: Boxes) -> Targets:
        """For the objects with these `numbers` in `instances`, or 0 for none, in the RoIs `seen`."""
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        shown = np.array(
            [cv2.warpAffine(instances, m, (SIDE, SIDE), flags=flags) for m in _matrices(seen, SIDE)]
        )
        own = ((shown == numbers[:, None, None]) & (shown > 0)).astype(np.float32)
        masks = cv2.resize(own.reshape(-1, SIDE), (CELLS, CELLS * len(own)), interpolation=cv2.INTER_AREA)
        places = np.zeros_like(seen)
        some = numbers > 0
        places[some] = xyxy[numbers[some] - 1] - np.tile(seen[some, :2], 2)
        return cls(
            np.asarray(masks, np.float32).reshape(-1, CELLS, CELLS), places / boxes.extents(seen)[:, :1]
        )

    def loss(self, outputs: Floats) -> tuple[float, Floats]:
        """Cross-entropy on the mask, on each edge's place and on the predicted IoU; and the gradient."""
        gradient, maps = np.empty_like(outputs), outputs.transpose(0, 3, 1, 2)
        gradient[..., MASK] = sigmoid(outputs[..., MASK]) - self.masks
        points = _extremes(maps)
        across = points.sum(3)
        # Each true edge is split between its two nearest cells.
        edges = np.maximum(1 - np.abs(self.places.clip(*MIDDLES[[0, -1]])[..., None] - MIDDLES) * CELLS, 0)
        errors = EDGE_WEIGHT * points * (1 - edges / (across + 1e-20))[..., None]
        errors[:, 0::2] = errors[:, 0::2].swapaxes(2, 3)
        gradient[..., EDGES] = errors.transpose(0, 2, 3, 1)
        gradient[~(has_object := boxes.areas(self.places) > 0)] = 0
        quality = np.interp(boxes.overlaps(_places(across), self.places)[0], (MIN_IOU, MAX_IOU), (0, 1))
        gradient[..., IOU] = IOU_WEIGHT / CELLS**2 * (predicted_iou(maps) - quality)[:, None, None]
        shape = cross_entropy(outputs[..., MASK], self.masks).sum((1, 2))
        shape -= EDGE_WEIGHT * (edges * np.log(across + 1e-20)).sum((1, 2))
        judging = cross_entropy(maps[:, IOU].mean((1, 2)), quality.astype(np.float32))
        return float(shape[has_object].sum() + IOU_WEIGHT * judging.sum()), gradient


def _places(probabilities: Floats) -> Boxes:
    """A normalised box from each edge's distribution over rows or columns, by a local soft argmax."""
    probabilities = probabilities * (np.abs(np.arange(CELLS) - probabilities.argmax(2)[..., None]) <= NEAR)
    edges = probabilities @ MIDDLES / probabilities.sum(2)
    edges[:, 2:] = np.maximum(edges[:, 2:], edges[:, :2] + 0.5 / CELLS)
    return np.asarray(edges)


def _extremes(maps: Floats) -> Floats:
    """Each cell's probability of being each extreme point: `(n, 4, across the edge, along the edge)`."""
    logits = maps[:, EDGES].copy()
    logits[:, 0::2] = maps[:, EDGES][:, 0::2].swapaxes(2, 3)
    return softmax(logits.reshape(len(logits), 4, -1)).reshape(logits.shape)


def _matrices(xyxy: Boxes, side: int) -> Iterator[NDArray[np.float64]]:
    """For each box, the affine map from a pixel of its RoI to a pixel of the image."""
    for left, top, right, bottom in xyxy.tolist():
        across, down = (right - left) / side, (bottom - top) / side
        yield np.array([[across, 0, left + across / 2 - 0.5], [0, down, top + down / 2 - 0.5]])
