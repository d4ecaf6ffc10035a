"""An FCOS-style head (Tian et al. 2019) with box voting: each cell predicts its object's box and IoU.

A box's salience is how far the cells inside it agree on it. Unlike a peak at the centre, that can score any
box, wherever it came from. All lengths are in cells.

A cell may lie in two objects, as in a vest and its wearer. So it has a slot for each: the innermost object,
and the outermost.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveate.core import boxes
from foveate.core.arrays import Floats
from foveate.core.boxes import Boxes
from foveate.core.nn.activations import cross_entropy, sigmoid
from foveate.core.postprocess.nms import Nms

# A slot's channels: the logit of its box's IoU with an object, then the log of its distance to four edges.
CHANNELS = 5
SLOTS = 2
PRIOR = np.array([-3, 0.7, 0.7, 0.7, 0.7], np.float32)
OUTWARD = np.array([-1, -1, 1, 1], np.float32)
MAX_LOG = 5
SPREAD = 0.5  # of half of a box: the σ with which its cells count, from the centre out
MIN_HALF = 0.75  # every object owns a cell, however small it is
SMALL_FIRST = 0.15  # how much a cell between two objects leans to the smaller one
BOX_WEIGHT = 4.0
LOST_PULL = 0.25  # keeps a box that hardly overlaps its object moving
MIN_VOTE = 0.03
SAME_BOX = Nms(iou=0.6, inside=1)

# A slot's target: its distances to its object's four edges, then how central it is, its weight in the loss,
# and whether it counts at all.
CENTRAL, WEIGHT, COUNTED = 4, 5, 6
BACKGROUND = np.array([1, 1, 1, 1, 0, 0, 1], np.float32)

# The points at which a box polls the cells, as fractions of its sides, and the weight of each.
_STEPS = np.array([-0.3, -0.15, 0, 0.15, 0.3], np.float32)
POLL = np.stack(np.meshgrid(_STEPS, _STEPS), -1).reshape(-1, 2)
POLL_WEIGHTS = np.exp(-(POLL**2).sum(1) / (2 * 0.2**2))
POLL_WEIGHTS /= POLL_WEIGHTS.sum()


def targets(xyxy: Boxes, weights: Floats, ignored: Boxes, rows: int, columns: int) -> Floats:
    """Assign each slot of each cell to an object: `(rows, columns, SLOTS, len(BACKGROUND))`.

    `weights` says how much each object counts.
    """
    slots = np.s_[:], ~boxes.nesting(xyxy).any(1)
    return np.stack([_slot_targets(xyxy[own], weights[own], ignored, rows, columns) for own in slots], 2)


def _slot_targets(xyxy: Boxes, weights: Floats, ignored: Boxes, rows: int, columns: int) -> Floats:
    """Each cell goes to the object whose centre is nearest. Cells in ignore regions do not count."""
    result = np.tile(BACKGROUND, (rows, columns, 1))
    for left, top, right, bottom in np.rint(ignored).clip(0).astype(int):
        result[top:bottom, left:right, COUNTED] = 0
    if len(xyxy):
        points, cells = _middles(rows, columns).reshape(-1, 2), result.reshape(-1, len(BACKGROUND))
        halves = np.maximum(boxes.extents(xyxy) / 2, MIN_HALF)
        offsets = (points[:, None] - boxes.centres(xyxy)) / halves
        distances = np.where(np.abs(offsets).max(2) < 1, (offsets**2).sum(2), np.inf)
        assigned = (distances + SMALL_FIRST * np.log(halves.prod(1))).argmin(1)
        central = np.exp(-distances[np.arange(len(points)), assigned] / (2 * SPREAD**2))
        peaks = np.full(len(xyxy), 1e-9)
        np.maximum.at(peaks, assigned, central)
        cells[:, :4] = np.maximum((xyxy[assigned] - np.tile(points, 2)) * OUTWARD, 0.1)
        cells[:, CENTRAL] = central / peaks[assigned]
        cells[:, WEIGHT] = (
            weights[assigned] * central / np.maximum(np.bincount(assigned, central)[assigned], 1e-9)
        )
        cells[cells[:, CENTRAL] > 0.5, COUNTED] = 1
    return result


def loss(outputs: Floats, targets: Floats, cells_per_object: float) -> tuple[float, Floats]:
    """Cross-entropy on the predicted IoU, plus `1 − IoU − LOST_PULL × log IoU` on the box; and the gradient.

    An object's weight does not depend on its size.
    """
    right, (central, cell_weight, counted) = targets[..., :4], np.moveaxis(targets[..., CENTRAL:], -1, 0)
    shape, outputs = outputs.shape, outputs.reshape(*targets.shape[:-1], CHANNELS)
    distances = np.exp(np.minimum(outputs[..., 1:], MAX_LOG))
    own, true, common = (
        each[..., :2] + each[..., 2:] for each in (distances, right, np.minimum(distances, right))
    )
    shared = common.prod(-1, keepdims=True) + 1e-9
    union = own.prod(-1, keepdims=True) + true.prod(-1, keepdims=True) - shared
    # Moving one edge out adds the length of that edge to an area.
    gained = np.tile(common[..., ::-1], 2) * (distances < right)
    of_log_iou = gained / shared - (np.tile(own[..., ::-1], 2) - gained) / union
    iou, weight = shared / union, cell_weight * np.float32(cells_per_object)
    quality, errors = np.minimum(2 * central, 1) * iou[..., 0], np.empty_like(outputs)
    errors[..., 0] = (sigmoid(outputs[..., 0]) - quality) * (counted + weight)
    errors[..., 1:] = -BOX_WEIGHT * weight[..., None] * (iou + LOST_PULL) * of_log_iou * distances
    box_loss = BOX_WEIGHT * weight * (1 - iou - LOST_PULL * np.log(iou))[..., 0]
    value = (cross_entropy(outputs[..., 0], quality) * (counted + weight) + box_loss).sum()
    return float(value), errors.reshape(shape)


@dataclass(frozen=True, eq=False)
class Votes:
    """One slot's boxes `(rows, columns, 4)`, and the predicted IoU of each as the `strength` of its vote."""

    xyxy: Boxes
    strength: Floats

    @classmethod
    def of(cls, outputs: Floats) -> Votes:
        rows, columns = outputs.shape[:2]
        xyxy = np.tile(_middles(rows, columns), 2) + OUTWARD * np.exp(np.minimum(outputs[..., 1:], MAX_LOG))
        return cls(boxes.clip(xyxy, columns, rows), sigmoid(outputs[..., 0]))

    def candidates(self) -> Boxes:
        """The distinct boxes, each moved to the weighted mean of its votes (Gidaris and Komodakis 2015)."""
        xyxy = self.xyxy[self.strength > MIN_VOTE]
        votes, strengths, overlaps = self._poll(xyxy)
        weights = strengths * overlaps**2 + np.float32(1e-9)
        xyxy = (votes * weights[..., None]).sum(1) / weights.sum(1, keepdims=True)
        return np.asarray(xyxy[SAME_BOX.keep(xyxy, self.agreement(xyxy))])

    def agreement(self, xyxy: Boxes) -> Floats:
        """1 if every cell near a box's centre votes for just that box at full strength."""
        _, strengths, overlaps = self._poll(xyxy)
        return np.asarray((strengths * overlaps).sum(1))

    def _poll(self, xyxy: Boxes) -> tuple[Boxes, Floats, Floats]:
        """The votes of the cells in each box, their weighted strength, and their IoU with that box."""
        votes, strengths = (sample(each, xyxy, POLL) for each in (self.xyxy, self.strength))
        return votes, strengths * POLL_WEIGHTS, boxes.overlaps(votes, xyxy[:, None])[0]


def sample(cells: NDArray[Any], xyxy: Boxes, points: Floats) -> Floats:
    """Nearest-neighbour RoI sampling, `(boxes, points, ...)`. `points` are normalised, from each box's
    centre.
    """
    places = (boxes.centres(xyxy)[:, None] + boxes.extents(xyxy)[:, None] * points).astype(int)
    x, y = np.moveaxis(places.clip(0, np.subtract(cells.shape[1::-1], 1)), -1, 0)
    return np.asarray(cells[y, x])


def _middles(rows: int, columns: int) -> Floats:
    return np.indices((rows, columns), np.float32)[::-1].transpose(1, 2, 0) + np.float32(0.5)
