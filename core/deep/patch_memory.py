"""The memories of the `deep` preset, which turn what DINOv2 sees in a window into a belief vector."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel
from foveate.core.arrays import Floats, Pixels, StoredHalves, require_shape
from foveate.core.boxes import Boxes
from foveate.core.deep import dinov2
from foveate.core.deep.dinov2 import CELL, Dinov2Sensor
from foveate.core.deep.patch_attention import ROI_POINTS, roi_samples
from foveate.core.detections import Detections
from foveate.core.imaging import crops, images
from foveate.core.nn.graph import Graph, Session
from foveate.core.pretrained import dinov2 as network
from foveate.core.pretrained.weights import DINOV2_NAME, Dinov2Name

CENTRES, MAX_CENTRES = 2048, 8192
CENTRAL = np.exp(-(ROI_POINTS**2).sum(1) / (2 * 0.3**2))
CENTRAL /= CENTRAL.sum()
MEAN_WEIGHT = 2.0  # of the mean cell, beside the beliefs in the centres
ALONE_SIDE = 12 * CELL  # at which a window is seen when attention has not seen it
BATCH = 16  # windows whose matches stay in the processor's cache
MAX_WINDOWS = 12


@dataclass(frozen=True, eq=False)
class PatchMemory:
    """An HTM node with maximum inference: the belief in each memorised patch is its best match in the window.

    A mean over the window would drown the one small mark that tells a jack from a queen.
    """

    sensor: Dinov2Sensor
    centres: StoredHalves
    kind: Literal["patches"] = "patches"

    def __post_init__(self) -> None:
        require_shape("centres", self.centres[:MAX_CENTRES], len(self.centres), dinov2.DIMENSIONS)

    @property
    def dimensions(self) -> int:
        return len(self.centres) + dinov2.DIMENSIONS

    def extract(self, image: Pixels, windows: Detections) -> tuple[Detections, Floats]:
        seen = windows.features
        if seen is None:
            everything = boxes.as_boxes([0, 0, *[ALONE_SIDE // CELL] * 2])
            sensed = (
                self.sensor.reduce(dinov2.tiled_tokens(square)) for square in squares(image, windows.xyxy)
            )
            seen = np.array([roi_samples(cells, everything)[0] for cells in sensed])
        return windows, self.beliefs(seen)

    def beliefs(self, rois: Floats) -> Floats:
        beliefs = np.empty((len(rois), self.dimensions), np.float32)
        for start in range(0, len(rois), BATCH):
            beliefs[start : start + BATCH] = self._session(rois[start : start + BATCH])[0]
        return beliefs

    @cached_property
    def _session(self) -> Session:
        graph = Graph()
        cells = graph.op("LpNormalization", graph.input([None, len(ROI_POINTS), dinov2.DIMENSIONS]))
        matches = graph.op("MatMul", cells, self.centres.T.astype(np.float32))
        best = graph.op("ReduceMax", matches, np.array([1]), keepdims=0)
        mean = graph.op("MatMul", MEAN_WEIGHT * CENTRAL, cells)
        return graph.compile(graph.op("Concat", best, mean, axis=1))


def learn(sensor: Dinov2Sensor, rois: Floats, weights: Floats, rng: Generator) -> PatchMemory:
    """Memorises patches of objects, drawn by the objects' `weights` and mostly from near their centres."""
    windows = rng.choice(len(rois), CENTRES, p=weights / weights.sum())
    centres = rois[windows, rng.choice(len(CENTRAL), CENTRES, p=CENTRAL)].astype(np.float32)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-6
    return PatchMemory(sensor, centres.astype(np.float16))


@dataclass(frozen=True)
class TokenMemory:
    """DINOv2's class token of each window, for images that are labelled as a whole.

    Each window is a pass of the network, so only the most salient are looked at.
    """

    weights: Dinov2Name = DINOV2_NAME
    kind: Literal["token"] = "token"

    @property
    def dimensions(self) -> int:
        return network.WIDTH

    def extract(self, image: Pixels, windows: Detections) -> tuple[Detections, Floats]:
        windows = windows.by_confidence()[:MAX_WINDOWS]
        beliefs = parallel.shared(self.belief, squares(image, windows.xyxy))
        return windows, np.array(beliefs, np.float32).reshape(-1, self.dimensions)

    def belief(self, square: Pixels) -> Floats:
        return network.network(1)(square)[0]


def squares(image: Pixels, xyxy: Boxes, size: tuple[int, int] | None = None) -> list[Pixels]:
    return [images.resize(part, (ALONE_SIDE, ALONE_SIDE)) for part in crops.cut(image, xyxy, size)]
