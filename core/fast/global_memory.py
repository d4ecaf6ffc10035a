"""The memory of `fast` for images that are labelled as a whole, and so have no foreground to find."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.detections import Detections
from foveate.core.fast import planes, pooling, refinement, whitened
from foveate.core.fast.whitened import Networks
from foveate.core.nn.graph import Graph, Session, scalar

SIDE = 128
CELLS = SIDE // (refinement.NODE_STEP * whitened.POOL)
GRID = 3
LAYOUT_WEIGHT = 0.7


@dataclass(frozen=True, eq=False)
class GlobalMemory:
    """Each network's beliefs, pooled on a coarse grid and by their covariance."""

    networks: Networks
    kind: Literal["view"] = "view"

    @property
    def dimensions(self) -> int:
        return sum(n.temporal.size * GRID**2 + pooling.pair_count(n.temporal.size) for n in self.networks)

    def extract(self, image: Pixels, windows: Detections) -> tuple[Detections, Floats]:
        if not windows:
            return windows, np.zeros((0, self.dimensions), np.float32)
        return windows, refinement.RoiResampler(image).inspect(self._session, windows.xyxy, SIDE)[0]

    @cached_property
    def _session(self) -> Session:
        graph = Graph()
        sensed = planes.inputs(graph, SIDE)
        parts, evenly = [], graph.op("Identity", scalar(CELLS**-2))
        for network in self.networks:
            beliefs = pooling.flat(graph, whitened.emit(graph, (network,), sensed, refinement.NODE_STEP))
            layout = pooling.on_grid(graph, beliefs, CELLS, GRID)
            parts.append(pooling.of_length(graph, layout, LAYOUT_WEIGHT))
            pairs = pooling.together(graph, beliefs, evenly, network.temporal.size)
            parts.append(pooling.of_length(graph, pairs, 1))
        return graph.compile(graph.op("Concat", *parts, axis=1), spread=True)
