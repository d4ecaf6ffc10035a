"""Attention that is learned: a small network over the HTMs' beliefs votes for objects' centres and sizes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.detections import Gaze, Windows
from foveate.core.fast import votes, whitened
from foveate.core.fast.pyramid import LARGEST, SMALLEST, STEP, Pyramid
from foveate.core.fast.whitened import Networks
from foveate.core.imaging.images import Picture
from foveate.core.imaging.tiling import Resized, in_tiles
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.graph import Graph, Session
from foveate.core.nn.losses import sigmoid

CELL = 8  # pixels of a level for each vote
NODE_STEP = CELL // whitened.POOL
BELIEF_TILE, VOTE_TILE = 48, 224  # cells; they bound the memory of one pass, whatever the image
BLOCK = 2 * VOTE_TILE  # cells whose pixels and beliefs are held at one time, which is about 150 MB
LEAST_SALIENCE = 0.06  # lowering it finds fainter objects, and gives the classifier more windows to refuse
# The windows that a level gives, in its own pixels. A coarse level leaves small objects to the finer one.
SHORTEST, SHORTEST_WHEN_COARSE, LONGEST = 0.6 * SMALLEST, 0.85 * LARGEST / STEP, 1.5 * LARGEST


@dataclass(frozen=True, eq=False)
class Level:
    """The votes `cast` at one level of the pyramid, whose cells each span `zoom` pixels of the picture."""

    cast: Floats
    zoom: Floats
    windows: Windows

    @classmethod
    def of(cls, cast: Floats, zoom: Floats, shortest: float) -> "Level":
        xyxy, salience = votes.merge(cast, LEAST_SALIENCE)
        sizes = boxes.extents(xyxy).max(1) * CELL
        in_range = (sizes > shortest) & (sizes < LONGEST)
        return cls(cast, zoom, Windows(xyxy[in_range] * np.concatenate([zoom, zoom]), salience[in_range]))

    def chances(self, channel: int, onto: "Level") -> Floats:
        """One channel of logits as a map from 0 to 1, on the cells of a finer level."""
        factor = float(self.zoom[0] / onto.zoom[0])
        matrix, size = np.c_[np.eye(2) * factor, [(factor - 1) / 2] * 2], onto.cast.shape[:0:-1]
        moved = cv2.warpAffine(sigmoid(self.cast[channel]), matrix, size, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(moved, np.float32)


@dataclass(frozen=True, eq=False)
class LearnedAttention:
    networks: Networks
    net: ConvNet
    pyramid: Pyramid
    kind: Literal["learned"] = "learned"

    def __post_init__(self) -> None:
        shape = self.net.inputs, self.net.layers[0].stride, self.net.outputs
        if shape != (whitened.depth(self.networks), 1, votes.CHANNELS):
            raise ValueError("the attention network does not fit the HTMs")

    def detail(self, width: int, height: int) -> float:
        self.pyramid.require_fit(width, height)
        return min(self.pyramid.scales(width, height)[0], 1)

    def windows(self, picture: Picture) -> Windows:
        return _joined([level.windows for level in self._levels(picture)])

    def windows_at_one_level(self, image: Pixels) -> Windows:
        """For an image that is already at the resolution of a level, as a training scene is."""
        cast = self._vote(Resized(image, (image.shape[1], image.shape[0])))
        return Level.of(cast, np.full(2, CELL, np.float32), SHORTEST).windows

    def gaze(self, picture: Picture) -> Gaze:
        levels = self._levels(picture)
        maps = {
            name: np.max([level.chances(channel, levels[0]) for level in levels], axis=0)
            for name, channel in (("figure", votes.FIGURE), ("centres", votes.CENTRE))
        }
        windows = _joined([level.windows for level in levels])
        maxima = np.concatenate(
            [(votes.peaks(each.cast, LEAST_SALIENCE) + 0.5) * each.zoom for each in levels]
        )
        return Gaze(maps, maxima.astype(np.float32), boxes.centres(windows.xyxy), windows)

    def _levels(self, picture: Picture) -> list[Level]:
        self.pyramid.require_fit(*picture.size)
        finest, *coarser = self.pyramid.scales(*picture.size)
        # Rounded up, as a JPEG's decoder does, which then leaves nothing to resize.
        width, height = (math.ceil(round(length * finest, 6)) or 1 for length in picture.size)
        image = Resized.of(picture.rgb, (width, height))
        zoom = CELL * np.divide(picture.rgb.shape[1::-1], image.size, dtype=np.float32)
        levels = [Level.of(self._vote(image), zoom, SHORTEST)]
        for _ in coarser:
            image, zoom = image.quartered(), zoom * STEP
            levels.append(Level.of(self._vote(image), zoom, SHORTEST_WHEN_COARSE))
        return levels

    def _vote(self, image: Resized) -> Floats:
        """The votes of every cell, computed in one block after another."""

        def vote(rows: slice, columns: slice) -> Floats:
            return self._vote_in_block(image.crop(_in_pixels(rows), _in_pixels(columns)))

        columns, rows = (math.ceil(length / CELL) for length in image.size)
        padded = rows + -rows % self.net.grain, columns + -columns % self.net.grain
        [cast] = in_tiles(vote, padded, BLOCK, self._reach, map)
        return np.asarray(cast[:, :rows, :columns])

    def _vote_in_block(self, image: Pixels) -> Floats:
        """The HTMs take most of the memory, and the network reaches farthest, so each has its own tiles."""

        def believe(rows: slice, columns: slice) -> Floats:
            return self._believe(image[None, _in_pixels(rows), _in_pixels(columns)])

        def vote(rows: slice, columns: slice) -> Floats:
            return self._session(beliefs[..., rows, columns])[0]

        cells = len(image) // CELL, image.shape[1] // CELL
        beliefs = in_tiles(believe, cells, BELIEF_TILE, 1)
        return in_tiles(vote, cells, VOTE_TILE, self._reach)

    @cached_property
    def _reach(self) -> int:
        """In cells, and rounded up so that every tile has the same grain."""
        return self.net.grain * (self.net.reach // self.net.grain + 1)

    @cached_property
    def _believe(self) -> Callable[[Pixels], Floats]:
        return whitened.believer(self.networks, NODE_STEP)

    @cached_property
    def _session(self) -> Session:
        graph = Graph()
        return graph.compile(self.net.emit(graph, graph.input([1, self.net.inputs, None, None])), spread=True)


def _in_pixels(cells: slice) -> slice:
    return slice(cells.start * CELL, cells.stop * CELL)


def _joined(levels: list[Windows]) -> Windows:
    return Windows(np.concatenate([w.xyxy for w in levels]), np.concatenate([w.salience for w in levels]))
