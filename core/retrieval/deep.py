"""The `deep` descriptor: DINOv2's class token."""

from dataclasses import dataclass

import cv2
import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.pretrained import dinov2
from foveate.core.pretrained.weights import DINOV2
from foveate.core.progress import Progress

SIDE = 168


@dataclass(frozen=True)
class DeepDescriptor:
    dimensions: int = dinov2.WIDTH

    def vectors(self, image: Pixels, xyxy: Boxes) -> Floats:
        rows = []
        for x0, y0, x1, y1 in xyxy:
            crop = image[int(y0) : int(np.ceil(y1)), int(x0) : int(np.ceil(x1))]
            rows.append(dinov2.network()(cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA))[0])
        return np.stack(rows)


def open_descriptor(progress: Progress) -> DeepDescriptor:
    DINOV2.fetch(progress)
    dinov2.network()
    return DeepDescriptor()
