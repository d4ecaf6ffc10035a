"""The `deep` descriptor: DINOv2's class token for a whole image, and its central patches for an object."""

from dataclasses import dataclass

import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.imaging import images
from foveate.core.pretrained import dinov2
from foveate.core.pretrained.weights import DINOV2
from foveate.core.progress import Progress
from foveate.core.retrieval.zones import zones

WHOLE_CELLS, OBJECT_CELLS = 12, 7  # along each side
CENTRE = zones(OBJECT_CELLS)[:, 0]


@dataclass(frozen=True)
class DeepDescriptor:
    dimensions: tuple[int, int] = dinov2.WIDTH, dinov2.WIDTH
    object_weight: float = 0.5  # with more, parts of other photos crowd out the photos that are most alike

    def of_whole(self, image: Pixels) -> Floats:
        return _tokens(image, WHOLE_CELLS)[0]

    def of_object(self, window: Pixels) -> Floats:
        patches = _tokens(window, OBJECT_CELLS)[1][..., -dinov2.WIDTH :]
        return np.asarray(CENTRE @ patches.reshape(len(CENTRE), -1))


def open_descriptor(progress: Progress) -> DeepDescriptor:
    DINOV2.fetch(progress)
    dinov2.network(1)
    return DeepDescriptor()


def _tokens(image: Pixels, cells: int) -> tuple[Floats, Floats]:
    return dinov2.network(1)(images.resize(image, (cells * dinov2.PATCH, cells * dinov2.PATCH)))
