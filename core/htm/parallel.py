"""Several HTM networks that look at the same windows (2018 paper, section 2.3)."""

from dataclasses import dataclass
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.detections import Detections
from foveate.core.htm.network import WINDOW, Network

MAX_NETWORKS = 4
BATCH = 2  # windows at a time: their beliefs in 512 centres then stay in the processor's cache


@dataclass(frozen=True, eq=False)
class ParallelNetworks:
    """A memory whose belief vector is those of its networks, end to end."""

    networks: Annotated[tuple[Network, ...], Field(min_length=1, max_length=MAX_NETWORKS)]
    kind: Literal["parallel_networks"] = "parallel_networks"

    @property
    def dimensions(self) -> int:
        return sum(network.dimensions for network in self.networks)

    def extract(self, image: Pixels, windows: Detections) -> tuple[Detections, Floats]:
        return windows, self.beliefs(image, windows.xyxy)

    def beliefs(self, image: Pixels, xyxy: Boxes) -> Floats:
        beliefs = np.empty((len(xyxy), self.dimensions), np.float32)
        for start in range(0, len(xyxy), BATCH):
            windows = np.stack([cut_window(image, box) for box in xyxy[start : start + BATCH]])
            beliefs[start : start + BATCH] = np.concatenate(self.infer(windows), 1)
        return beliefs

    def infer(self, windows: Pixels) -> list[Floats]:
        """Each network's belief vectors for a few windows `(n, 128, 128, 3)`."""
        return [
            network.infer(np.stack([network.sensor.planes(w) for w in windows])).reshape(len(windows), -1)
            for network in self.networks
        ]


def cut_window(image: Pixels, box: Floats) -> Pixels:
    """A box of an image, as large as it fits on a black 128² square. Beyond the image it is black too."""
    left, top = np.rint(box[:2]).astype(int)
    width, height = np.maximum(np.rint(box[2:] - box[:2]).astype(int), 1)
    window = np.zeros((WINDOW, WINDOW, 3), np.uint8)
    part = image[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    if part.size:
        scale = WINDOW / max(width, height)
        x = min(int((WINDOW - width * scale) / 2 + max(-left, 0) * scale), WINDOW - 1)
        y = min(int((WINDOW - height * scale) / 2 + max(-top, 0) * scale), WINDOW - 1)
        rows, columns = (max(round(side * scale), 1) for side in part.shape[:2])
        target = window[y : y + rows, x : x + columns]
        target[:] = cv2.resize(part, target.shape[1::-1], interpolation=cv2.INTER_AREA)
    return window
