"""The shape of an HTM network before it has learned, and how a network of that shape learns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field, with_config

from foveate.core.arrays import Floats, Pixels
from foveate.core.htm import spatial_pooler, temporal_pooler
from foveate.core.htm.explorer import random_walk
from foveate.core.htm.network import WINDOW, Grid, Level, Network, Node, Sensor, sense
from foveate.core.htm.temporal_pooler import Inference
from foveate.core.progress import Progress, silent, span
from foveate.core.sensors.fields import flatten, tile

STEPS = 12  # of one walk
PATTERNS_PER_CENTRE = 200  # that the walks should show a node
MIN_WALKS, MAX_WALKS = 80, 320  # even a small codebook needs a variety of windows
MAX_VALUES = 2**26  # of all patterns that a level learns from: 256 MB
CODEBOOK_SAMPLE = 20_000


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class LevelPlan:
    """One level of `grid` × `grid` nodes, which learn together if `shared`.

    More `centres` tell finer patterns apart. Fewer `groups` make the level more tolerant of shifts, and
    so does a larger `spread`, which is σ over the median distance of a pattern to its nearest centre.
    """

    grid: Grid = 16
    centres: Annotated[int, Field(ge=2, le=1024)] = 512
    groups: Annotated[int, Field(ge=1, le=256)] = 32
    spread: Annotated[float, Field(ge=0.1, le=10)] = 3.5
    shared: bool = True
    inference: Inference = "sum"

    def __post_init__(self) -> None:
        if self.groups > self.centres:
            raise ValueError("a level cannot have more groups than centres")


def learn(
    sensor: Sensor,
    plans: Sequence[LevelPlan],
    windows: Pixels,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Network:
    """Learn level after level from windows `(n, 128, 128, 3)`, each level watching through those below."""
    levels: tuple[Level, ...] = ()
    for plan in plans:
        below = Network(sensor, levels) if levels else None
        part = span(progress, len(levels) / len(plans), (len(levels) + 1) / len(plans))
        sequences = _explore(windows, sensor, below, plan, rng, span(part, 0, 0.5))
        nodes: list[Node] = []
        sources = [sequences.reshape(-1, *sequences.shape[2:])] if plan.shared else list(sequences)
        for source in sources:
            part((1 + len(nodes) / len(sources)) / 2, "pooling")
            nodes.append(learn_node(source, plan, rng))
        levels += (Level(plan.grid, tuple(nodes)),)
    return Network(sensor, levels)


def learn_node(sequences: Floats, plan: LevelPlan, rng: np.random.Generator) -> Node:
    """Spatial pooling, then temporal pooling, of patterns in time `(walks, steps, dimensions)`."""
    patterns = sequences.reshape(-1, sequences.shape[-1])
    sample = patterns[rng.permutation(len(patterns))[:CODEBOOK_SAMPLE]]
    spatial = spatial_pooler.learn(sample, plan.centres, plan.spread, rng)
    winners = spatial.winners(sequences)
    return Node(spatial, temporal_pooler.learn(winners, len(spatial.centres), plan.groups, plan.inference))


def _explore(
    windows: Pixels,
    sensor: Sensor,
    below: Network | None,
    plan: LevelPlan,
    rng: np.random.Generator,
    progress: Progress,
) -> Floats:
    """Patterns in time, `(nodes, walks, steps, dimensions)`. Shared nodes need only some of each walk's."""
    places = plan.grid**2
    wanted = math.ceil(PATTERNS_PER_CENTRE * plan.centres / STEPS)  # sequences for one codebook
    walks = min(max(wanted // places if plan.shared else wanted, MIN_WALKS), MAX_WALKS)
    nodes = min(math.ceil(wanted / walks), places) if plan.shared else places
    dimensions = _watch(windows[0], sensor, below, plan.grid, rng).shape[-1]
    walks = min(walks, MAX_VALUES // (nodes * STEPS * dimensions))
    sequences = np.empty((nodes, walks, STEPS, dimensions), np.float32)
    for walk, i in enumerate(np.resize(rng.permutation(len(windows)), walks)):
        progress(walk / walks, "exploring")
        chosen = np.sort(rng.permutation(places)[:nodes])
        sequences[:, walk] = _watch(windows[i], sensor, below, plan.grid, rng)[chosen]
    return sequences


def _watch(
    window: Pixels, sensor: Sensor, below: Network | None, grid: int, rng: np.random.Generator
) -> Floats:
    """What each node of a level sees while the window takes one walk, `(nodes, steps, dimensions)`.

    A step is one pixel for the first level. Higher levels take longer ones, to learn wider invariances.
    """
    stride = 1 if below is None else min(4, WINDOW // below.levels[-1].grid // 4 or 1)
    reach = STEPS // 2
    margin = reach * stride
    planes = sensor.planes(np.pad(window, ((margin, margin), (margin, margin), (0, 0))))
    corners = stride * random_walk(1, STEPS, (2 * reach + 1, 2 * reach + 1), rng)[0]
    frames = np.stack([planes[y : y + WINDOW, x : x + WINDOW] for y, x in corners])
    if below is None:
        patterns = sense(sensor, frames, grid)
    else:
        patterns = flatten(tile(below.infer(frames), below.levels[-1].grid // grid))
    return patterns.reshape(STEPS, grid**2, -1).swapaxes(0, 1)
