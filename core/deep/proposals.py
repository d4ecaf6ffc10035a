"""DETR's boxes as proposals, for everyday things such as people, which it boxes better than the head does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.imaging import images
from foveate.core.pretrained import detr
from foveate.core.pretrained.resnet import STRIDE, Ranges
from foveate.core.pretrained.weights import DETR_NAME, DetrName

SIDE = 416  # of a square of the same area
MIN_OBJECTNESS = 0.05
SHARPNESS = 3  # the power of the IoU with which a proposal backs a box
MIN_PIXELS = 16
TYPICAL_BACKING = 0.6
UNBACKED = 0.15  # the fraction of its salience that a box keeps without any backing


class Proposals(NamedTuple):
    """Normalised boxes, and DETR's objectness for each."""

    xyxy: Boxes
    probabilities: Floats

    def trust(self, xyxy: Boxes) -> Floats:
        """The factor on each box's salience, from the proposals that back it. A tiny box needs none."""
        backing = (boxes.iou(xyxy, self.xyxy) ** SHARPNESS * self.probabilities).max(1, initial=0)
        too_small = boxes.areas(xyxy) < (MIN_PIXELS / SIDE) ** 2
        return np.asarray(
            UNBACKED + (1 - UNBACKED) * np.maximum(backing, too_small * TYPICAL_BACKING), np.float32
        )


@dataclass(frozen=True)
class Proposer:
    """With the `ranges` of its activations, DETR's backbone computes in 8 bits.

    `labels` says for each label whether it takes these proposals. By default all do.
    """

    weights: DetrName = DETR_NAME
    ranges: Ranges | None = None
    labels: tuple[bool, ...] | None = None

    def propose(self, image: Pixels) -> Proposals:
        size = detr.input_size(image.shape[1], image.shape[0], SIDE, STRIDE if self.ranges else 1)
        queries = detr.network(self.ranges)(images.resize(image, size))
        likely = queries.objectness > MIN_OBJECTNESS
        return Proposals(boxes.as_boxes(queries.xyxy[likely] / (size * 2)), queries.objectness[likely])
