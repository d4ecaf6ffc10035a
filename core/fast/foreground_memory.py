"""The memory of `fast`: the HTMs' beliefs, pooled inside the mask that the refinement head predicts."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.detections import Detections
from foveate.core.fast import planes, pooling, refinement, whitened
from foveate.core.fast.planes import Sense
from foveate.core.fast.whitened import Networks
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.graph import Graph, Session, Value, scalar

# For each sense, the side of the grid that its beliefs are pooled on, and its weight in the vector.
# Where an edge lies matters; where a colour lies mostly does not.
POOLS: dict[Sense, tuple[int, float]] = {"edge": (4, 1.0), "texture": (3, 0.35), "colour": (2, 0.45)}
SPAN = 0.8  # of the RoI, which the grids cover
OUTLINE_GRID, OUTLINE_WEIGHT = 6, 0.5
PAIRS_WEIGHT = 0.3  # of which colours occur together; for all senses, that would take a tenth of a request
MIN_INSIDE = 0.3  # cells
CONTRAST_REMOVED = 0.6
DIRECTIONS = 12
TUNING = 0.7  # the cosine, from a direction, below which an outline does not count for it
MIN_FOREGROUND = 0.1  # of a pool; with less, its beliefs fade out


@dataclass(frozen=True, eq=False)
class ForegroundMemory:
    """`net` is the refinement head, which reads the beliefs of `networks`."""

    networks: Networks
    net: ConvNet
    kind: Literal["figure"] = "figure"

    def __post_init__(self) -> None:
        shape = self.net.inputs, self.net.layers[0].stride, self.net.outputs
        if shape != (whitened.depth(self.networks), 1, refinement.CHANNELS):
            raise ValueError("the mask network does not fit the HTMs")

    @property
    def dimensions(self) -> int:
        pooled = sum(network.temporal.size * POOLS[network.sense][0] ** 2 for network in self.networks)
        pairs = sum(pooling.pair_count(n.temporal.size) for n in self.networks if n.sense == "colour")
        return pooled + pairs + DIRECTIONS * OUTLINE_GRID**2

    def extract(self, image: Pixels, windows: Detections) -> tuple[Detections, Floats]:
        if not windows:
            return windows, np.zeros((0, self.dimensions), np.float32)
        seen = refinement.frames(windows.xyxy)
        maps, beliefs = refinement.RoiResampler(image).inspect(self._session, seen)
        salience = np.sqrt(windows.confidence * refinement.predicted_iou(maps))
        return replace(windows, xyxy=refinement.refined_boxes(maps, seen), confidence=salience), beliefs

    @cached_property
    def _session(self) -> Session:
        graph = Graph()
        beliefs = whitened.emit(
            graph, self.networks, planes.inputs(graph, refinement.SIDE), refinement.NODE_STEP
        )
        maps = self.net.emit(graph, beliefs)
        mask = graph.op("Sigmoid", graph.channels(maps, refinement.MASK, refinement.MASK + 1))
        return graph.compile(maps, self._emit_vector(graph, beliefs, mask), spread=True)

    def _emit_vector(self, graph: Graph, beliefs: Value, mask: Value) -> Value:
        """Masked pooling of the beliefs, covariance pooling of colour, and the mask's edge histogram."""
        on_grid = partial(pooling.on_grid, graph, side=refinement.CELLS, span=SPAN)
        outline = on_grid(pooling.flat(graph, _outline(graph, mask)), grid=OUTLINE_GRID)
        parts = [pooling.of_length(graph, graph.op("Sqrt", outline), OUTLINE_WEIGHT)]
        beliefs, mask = pooling.flat(graph, beliefs), pooling.flat(graph, mask)
        first = 0
        for network in self.networks:
            grid, weight = POOLS[network.sense]
            own = graph.channels(beliefs, first, first := first + network.temporal.size)
            shown = graph.op("Add", on_grid(mask, grid=grid), scalar(MIN_FOREGROUND))
            mean = graph.op("Div", on_grid(graph.op("Mul", own, mask), grid=grid), shown)
            # What all groups share is mere contrast, which says more about the light than the object.
            common = graph.op("Mul", graph.op("ReduceMean", mean, np.array([1])), scalar(CONTRAST_REMOVED))
            parts.append(pooling.of_length(graph, graph.op("Sub", mean, common), weight))
            if network.sense == "colour":
                pairs = pooling.together(graph, own, _inner_weights(graph, mask), network.temporal.size)
                parts.append(pooling.of_length(graph, pairs, PAIRS_WEIGHT))
        return graph.op("Concat", *parts, axis=1)


def _inner_weights(graph: Graph, mask: Value) -> Value:
    """Weights that add up to about 1. Cells on the outline see background too, so they count for little."""
    inner = graph.op("Mul", mask, mask)
    total = graph.op("ReduceSum", inner, np.array([2]))
    return graph.op("Div", inner, graph.op("Add", total, scalar(MIN_INSIDE)))


def _outline(graph: Graph, mask: Value) -> Value:
    """Oriented gradients of the mask, in `DIRECTIONS` bins."""
    sobel = np.outer([1, 2, 1], [-1, 0, 1])
    angles = np.arange(DIRECTIONS)[:, None, None] * 2 * np.pi / DIRECTIONS
    filters = (np.cos(angles) * sobel + np.sin(angles) * sobel.T).astype(np.float32)
    slopes = graph.op("Conv", mask, filters[:, None], pads=[1] * 4)
    steepest = graph.op("ReduceMax", slopes, np.array([1]))
    return graph.op("Relu", graph.op("Sub", slopes, graph.op("Mul", steepest, scalar(TUNING))))
