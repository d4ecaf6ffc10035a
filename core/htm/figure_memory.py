"""The memory of `fast`: the HTMs' beliefs about a window's figure, with its ground left out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.attention import fixation
from foveate.core.graph import Graph, Session, Value
from foveate.core.htm import pooling, whitened
from foveate.core.htm.whitened import Networks
from foveate.core.learning.conv_net import ConvNet
from foveate.core.seams import Windows
from foveate.core.sensors.planes import Sense

# For each sense, the side of the grid that its beliefs are pooled on, and its weight in the vector.
# Where an edge lies matters; where a colour lies mostly does not.
POOLS: dict[Sense, tuple[int, float]] = {"edge": (4, 1.0), "texture": (3, 0.4), "colour": (2, 0.5)}
OUTLINE_GRID, OUTLINE_WEIGHT = 6, 0.8
DIRECTIONS = 12
TUNING = 0.7  # the cosine, from a direction, below which an outline does not count for it
LEAST_FIGURE = 0.1  # of a pool; with less, its beliefs fade out


@dataclass(frozen=True, eq=False)
class FigureMemory:
    """`net` finds the figure's mask and box in the beliefs of `networks`."""

    networks: Networks
    net: ConvNet
    kind: Literal["figure"] = "figure"

    def __post_init__(self) -> None:
        shape = self.net.inputs, self.net.layers[0].stride, self.net.outputs
        if shape != (whitened.depth(self.networks), 1, fixation.CHANNELS):
            raise ValueError("the mask network does not fit the HTMs")

    @property
    def dimensions(self) -> int:
        pooled = sum(network.temporal.size * POOLS[network.sense][0] ** 2 for network in self.networks)
        return pooled + DIRECTIONS * OUTLINE_GRID**2

    def look(self, image: Pixels, windows: Windows) -> tuple[Windows, Floats]:
        if not len(windows.xyxy):
            return windows, np.zeros((0, self.dimensions), np.float32)
        seen = fixation.frames(windows.xyxy)
        evidence, beliefs = fixation.Retina(image).inspect(self._session, seen)
        return Windows(fixation.tightened(evidence, seen), windows.salience), beliefs

    @cached_property
    def _session(self) -> Session:
        graph = Graph()
        pixels = graph.input([None, fixation.SIDE, fixation.SIDE, 3], np.uint8)
        beliefs = whitened.emit(graph, self.networks, pixels, fixation.NODE_STEP)
        evidence = self.net.emit(graph, beliefs)
        mask = graph.op("Sigmoid", graph.channels(evidence, fixation.MASK, fixation.MASK + 1))
        figure = graph.op("Mul", beliefs, mask)
        parts, first = [], 0
        for network in self.networks:
            grid, weight = POOLS[network.sense]
            own = graph.channels(figure, first, first := first + network.temporal.size)
            shown = graph.op("Add", pooling.on_grid(graph, mask, fixation.CELLS, grid), _float(LEAST_FIGURE))
            mean = graph.op("Div", pooling.on_grid(graph, own, fixation.CELLS, grid), shown)
            parts.append(pooling.of_length(graph, mean, weight))
        outline = pooling.on_grid(graph, _outline(graph, mask), fixation.CELLS, OUTLINE_GRID)
        parts.append(pooling.of_length(graph, graph.op("Sqrt", outline), OUTLINE_WEIGHT))
        return graph.compile(evidence, graph.op("Concat", *parts, axis=1))


def _outline(graph: Graph, mask: Value) -> Value:
    """How strongly the mask's border faces each of `DIRECTIONS`."""
    sobel = np.outer([1, 2, 1], [-1, 0, 1])
    angles = np.arange(DIRECTIONS)[:, None, None] * 2 * np.pi / DIRECTIONS
    filters = (np.cos(angles) * sobel + np.sin(angles) * sobel.T).astype(np.float32)
    slopes = graph.op("Conv", mask, filters[:, None], pads=[1] * 4)
    steepest = graph.op("ReduceMax", slopes, np.array([1]))
    return graph.op("Relu", graph.op("Sub", slopes, graph.op("Mul", steepest, _float(TUNING))))


def _float(value: float) -> Floats:
    return np.array(value, np.float32)
