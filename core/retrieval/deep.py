"""The `deep` descriptor: DINOv2's class token."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foveate.core import images
from foveate.core.arrays import Floats, Pixels
from foveate.core.pretrained import dinov2
from foveate.core.pretrained.weights import DINOV2
from foveate.core.progress import Progress

SIDE = 168
PART_SIDE = 84


@dataclass(frozen=True)
class DeepDescriptor:
    dimensions: int = dinov2.WIDTH

    def vectors(self, whole: Pixels, parts: Sequence[Pixels]) -> Floats:
        squares = [
            images.resize(whole, (SIDE, SIDE)),
            *(images.resize(part, (PART_SIDE,) * 2) for part in parts),
        ]
        return np.array([dinov2.network(1)(square)[0] for square in squares])


def open_descriptor(progress: Progress) -> DeepDescriptor:
    DINOV2.fetch(progress)
    dinov2.network(1)
    return DeepDescriptor()
