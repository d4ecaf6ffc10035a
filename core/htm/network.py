"""An HTM network: a sensor under one or more levels of nodes (2018 paper, section 2.1)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core.arrays import Floats
from foveate.core.htm.spatial_pooler import SpatialPooler
from foveate.core.htm.temporal_pooler import TemporalPooler
from foveate.core.nn.graph import Graph, Session, Value
from foveate.core.sensors.colour import ColourPatches, Rsccm
from foveate.core.sensors.edges import Canny
from foveate.core.sensors.fields import Planes, tile
from foveate.core.sensors.texture import Glc, Gld, GreyPatches

WINDOW = 128
"""The side of a network's field of view, in pixels."""

MAX_GRID = 32
MAX_LEVELS = 4

Sensor = Annotated[Canny | GreyPatches | Glc | Gld | ColourPatches | Rsccm, Field(discriminator="kind")]
Grid = Annotated[int, Field(ge=1, le=MAX_GRID)]


@dataclass(frozen=True, eq=False)
class Node:
    spatial: SpatialPooler
    temporal: TemporalPooler

    def __post_init__(self) -> None:
        if len(self.spatial.centres) != len(self.temporal.groups):
            raise ValueError("each centre needs a temporal group")


@dataclass(frozen=True, eq=False)
class Level:
    """`grid` × `grid` nodes: either one that all places share, or one for each place in reading order."""

    grid: Grid
    nodes: tuple[Node, ...]

    def __post_init__(self) -> None:
        if len(self.nodes) not in (1, self.grid**2):
            raise ValueError("a level needs one node, or one for each place")
        if any(node.spatial.centres.shape[1] != self.inputs for node in self.nodes):
            raise ValueError("a level's nodes must take patterns of one size")

    @property
    def inputs(self) -> int:
        return int(self.nodes[0].spatial.centres.shape[1])

    @cached_property
    def outputs(self) -> int:
        """The groups of one node. A node that saw too little to fill them all answers 0 for the rest."""
        return max(node.temporal.size for node in self.nodes)

    def emit(self, graph: Graph, patterns: Value) -> Value:
        """From `(n, inputs, grid, grid)` to `(n, outputs, grid, grid)`."""
        if len(self.nodes) == 1:
            return self._emit_node(graph, self.nodes[0], patterns)
        row = graph.op("Reshape", patterns, np.array([0, 0, 1, -1]))
        beliefs = [
            self._emit_node(graph, node, graph.op("Gather", row, np.array([place]), axis=3))
            for place, node in enumerate(self.nodes)
        ]
        return graph.op("Reshape", graph.op("Concat", *beliefs, axis=3), np.array([0, 0, self.grid, -1]))

    def _emit_node(self, graph: Graph, node: Node, patterns: Value) -> Value:
        beliefs = node.temporal.emit(graph, node.spatial.emit(graph, patterns))
        missing = self.outputs - node.temporal.size
        return graph.op("Pad", beliefs, np.array([0, 0, 0, 0, 0, missing, 0, 0])) if missing else beliefs


@dataclass(frozen=True, eq=False)
class Network:
    """`levels` run from the bottom up. A node above the first level sees its children's beliefs."""

    sensor: Sensor
    levels: Annotated[tuple[Level, ...], Field(min_length=1, max_length=MAX_LEVELS)]

    def __post_init__(self) -> None:
        require_tree([level.grid for level in self.levels])
        blank = self.sensor.planes(np.zeros((WINDOW, WINDOW, 3), np.uint8))
        given = [sense(self.sensor, blank[None], self.levels[0].grid).shape[-1]]
        given += [low.outputs * (low.grid // high.grid) ** 2 for low, high in pairwise(self.levels)]
        if given != [level.inputs for level in self.levels]:
            raise ValueError("a level's patterns do not match what lies under it")

    @property
    def dimensions(self) -> int:
        """The length of a window's belief vector."""
        return self.levels[-1].grid ** 2 * self.levels[-1].outputs

    def infer(self, planes: Planes) -> Floats:
        """The top level's beliefs `(n, grid, grid, groups)` for a stack of the sensor's planes."""
        return self._session(sense(self.sensor, planes, self.levels[0].grid))[0]

    @cached_property
    def _session(self) -> Session:
        graph, first = Graph(), self.levels[0]
        patterns = graph.input([None, first.grid, first.grid, first.inputs])
        value = first.emit(graph, graph.op("Transpose", patterns, perm=[0, 3, 1, 2]))
        for low, high in pairwise(self.levels):
            value = high.emit(graph, graph.op("SpaceToDepth", value, blocksize=low.grid // high.grid))
        return graph.compile(graph.op("Transpose", value, perm=[0, 2, 3, 1]), threads=1)


def sense(sensor: Sensor, planes: Planes, grid: int) -> Floats:
    """The patterns `(n, grid, grid, dimensions)` that a first level of that grid receives."""
    return sensor.patterns(tile(planes, WINDOW // grid))


def require_tree(grids: list[int]) -> None:
    """Refuse levels whose nodes do not divide the window, or the level below, evenly."""
    if any(low % high or low == high for low, high in pairwise([WINDOW, *grids])):
        raise ValueError(f"each level's grid must be a smaller power of two than the one below, not {grids}")
