"""The proposal head's targets, loss and decoding, after CenterNet (Zhou et al. 2019), with box voting."""

from dataclasses import dataclass

import cv2
import numpy as np

from foveate.core import boxes
from foveate.core.arrays import Floats, Indices
from foveate.core.boxes import Boxes
from foveate.core.nn.activations import cross_entropy, sigmoid

# A cell's channels: the logits of "an object's centre is here" and of "this is part of an object", then
# the way to that centre and the log of the object's width and height, both in units of UNIT cells.
CENTRE, FOREGROUND, OFFSET, SIZE = 0, 1, slice(2, 4), slice(4, 6)
CHANNELS = 6
UNIT = 4
PRIOR = -4, -1.5  # the two logits before training: centres are rare

SPREAD = 0.14  # of an object's width and height: the σ of the bump that marks its centre
MIN_SPREAD = 0.6  # cells
FOREGROUND_WEIGHT = 0.15
BOX_WEIGHT = 8.0
SMOOTH_L1_BETA = 0.1
AROUND = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])


@dataclass(frozen=True, eq=False)
class Targets:
    """The right outputs `(1, rows, columns, CHANNELS)`, and the weight of each in the loss."""

    votes: Floats
    weights: Floats

    @classmethod
    def of(cls, xyxy: Boxes, ignored: Boxes, foreground: Floats) -> Targets:
        """Gaussian heat maps and box targets. Boxes are in cells; `foreground` is each cell's cover."""
        rows, columns = foreground.shape
        votes, weights = np.zeros((2, rows, columns, CHANNELS), np.float32)
        votes[..., FOREGROUND], weights[..., [CENTRE, FOREGROUND]] = foreground, (1, FOREGROUND_WEIGHT)
        for left, top, right, bottom in np.rint(ignored).clip(0).astype(int):
            weights[top:bottom, left:right] = 0
        if len(xyxy):
            middles, sizes = boxes.centres(xyxy), np.maximum(boxes.extents(xyxy), 0.25)
            spreads = np.maximum(SPREAD * sizes, MIN_SPREAD)
            across = _gaussians(columns, middles[:, 0], spreads[:, 0])
            down = _gaussians(rows, middles[:, 1], spreads[:, 1])
            bumps = (down / down.max(0))[:, None] * (across / across.max(0))
            assigned, bump = bumps.argmax(2), bumps.max(2)
            bump[bump < 0.02] = 0
            box_weight = (BOX_WEIGHT * bump / bumps.sum((0, 1))[assigned])[..., None]
            cells = np.indices((rows, columns))[::-1].transpose(1, 2, 0) + 0.5
            votes[..., CENTRE] = bump
            votes[..., OFFSET] = (middles[assigned] - cells) / UNIT
            votes[..., SIZE] = np.log(sizes / UNIT)[assigned]
            weights[..., CENTRE] = np.maximum(weights[..., CENTRE], bump > 0.3)
            weights[..., OFFSET] = box_weight * UNIT / np.maximum(sizes[assigned], 2)
            weights[..., SIZE] = box_weight
        return cls(votes[None], weights[None])

    def loss(self, outputs: Floats) -> tuple[float, Floats]:
        """Cross-entropy on the two logits plus smooth L1 on the box, each weighted; and the gradient."""
        logits, gaps = np.s_[..., : OFFSET.start], outputs - self.votes
        errors = np.clip(gaps * (1 / SMOOTH_L1_BETA), -1, 1)
        losses = errors * (gaps - errors * (SMOOTH_L1_BETA / 2))
        errors[logits] = sigmoid(outputs[logits]) - self.votes[logits]
        losses[logits] = cross_entropy(outputs[logits], self.votes[logits])
        return float((losses * self.weights).sum()), np.asarray(errors * self.weights, np.float32)


def peaks(votes: Floats, least: float) -> Indices:
    """The `(x, y)` of the local maxima of the centre heat map whose probability is at least `least`."""
    highest = cv2.dilate(votes[CENTRE], np.ones((3, 3), np.uint8))
    return np.argwhere(votes[CENTRE] >= np.maximum(highest, np.float32(np.log(least / (1 - least)))))[:, ::-1]


def merge(votes: Floats, least: float) -> tuple[Boxes, Floats]:
    """Decode `(CHANNELS, rows, columns)` into a box, in cells, and a salience for each peak.

    The box is the mean of those that the nine cells around the peak predict, weighted by their salience.
    """
    around = peaks(votes, least)[:, None] + AROUND
    cells = np.minimum(np.maximum(around, 0), (votes.shape[2] - 1, votes.shape[1] - 1))
    near = votes.transpose(1, 2, 0)[cells[..., 1], cells[..., 0]]
    near[..., OFFSET] = near[..., OFFSET] * UNIT + cells + 0.5
    salience = sigmoid(near[..., CENTRE])
    weights = salience[..., None] ** 2
    mean = (near * weights).sum(1) / weights.sum(1)
    return boxes.around(mean[:, OFFSET], UNIT * np.exp(mean[:, SIZE].clip(-4, 4))), salience.max(1)


def _gaussians(cells: int, means: Floats, spreads: Floats) -> Floats:
    """`(cells, objects)`, along one axis."""
    return np.exp(-0.5 * ((np.arange(cells, dtype=np.float32)[:, None] + 0.5 - means) / spreads) ** 2)
