"""Attention that is learned: a small network over the HTMs' beliefs votes for objects' centres and sizes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from foveate.core import boxes, cores, images
from foveate.core.arrays import Floats, Pixels
from foveate.core.attention import votes
from foveate.core.attention.pyramid import LARGEST, SMALLEST, Pyramid, in_tiles
from foveate.core.graph import Graph, Session
from foveate.core.htm import whitened
from foveate.core.htm.whitened import Networks
from foveate.core.images import Picture
from foveate.core.learning.conv_net import ConvNet
from foveate.core.learning.losses import sigmoid
from foveate.core.seams import Gaze, Windows

CELL = 8  # pixels of a level for each vote
NODE_STEP = CELL // whitened.POOL
LEAST_SALIENCE = 0.06  # lowering it finds fainter objects, and gives the classifier more windows to refuse


@dataclass(frozen=True, eq=False)
class Level:
    """The votes `cast` at one level of the pyramid, whose cells each span `zoom` pixels of the picture."""

    cast: Floats
    zoom: Floats
    windows: Windows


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
        return min(self.pyramid.scales(width, height)[0], 1)

    def windows(self, picture: Picture) -> Windows:
        return _joined([level.windows for level in self._levels(picture)])

    def windows_at_one_level(self, image: Pixels) -> Windows:
        """For an image that is already at the resolution of a level, as a training scene is."""
        return _windows(self._vote(image), np.full(2, CELL, np.float32))

    def gaze(self, picture: Picture) -> Gaze:
        levels = self._levels(picture)
        size = levels[0].cast.shape[:0:-1]
        maps = {
            name: np.max([cv2.resize(sigmoid(level.cast[channel]), size) for level in levels], axis=0)
            for name, channel in (("figure", votes.FIGURE), ("centres", votes.CENTRE))
        }
        windows = _joined([level.windows for level in levels])
        maxima = np.concatenate(
            [(votes.peaks(each.cast, LEAST_SALIENCE) + 0.5) * each.zoom for each in levels]
        )
        return Gaze(maps, maxima.astype(np.float32), boxes.centres(windows.xyxy), windows)

    def _levels(self, picture: Picture) -> list[Level]:
        pyramid = [picture.rgb]
        for scale in self.pyramid.scales(*picture.size):
            columns, rows = (max(1, round(length * scale / CELL)) for length in picture.size)
            pyramid.append(images.resize(pyramid[-1], (columns * CELL, rows * CELL)))

        def level(image: Pixels) -> Level:
            cast = in_tiles(self._vote, image, CELL, self._reach)
            zoom = np.divide(picture.rgb.shape[1::-1], cast.shape[:0:-1], dtype=np.float32)
            return Level(cast, zoom, _windows(cast, zoom))

        return cores.shared(level, pyramid[1:])

    def _vote(self, image: Pixels) -> Floats:
        height, width = image.shape[:2]
        grain = CELL * self.net.grain
        if height % grain or width % grain:
            image = np.asarray(
                cv2.copyMakeBorder(image, 0, -height % grain, 0, -width % grain, cv2.BORDER_REPLICATE)
            )
        return np.asarray(self._session(image[None])[0][0, :, : height // CELL, : width // CELL])

    @cached_property
    def _reach(self) -> int:
        """In pixels, with the HTM nodes' own, and rounded up so that every tile has the same grain."""
        return CELL * self.net.grain * (self.net.reach // self.net.grain + 1)

    @cached_property
    def _session(self) -> Session:
        graph = Graph()
        pixels = graph.input([1, None, None, 3], np.uint8)
        return graph.compile(self.net.emit(graph, whitened.emit(graph, self.networks, pixels, NODE_STEP)))


def _windows(cast: Floats, zoom: Floats) -> Windows:
    xyxy, salience = votes.merge(cast, LEAST_SALIENCE)
    sizes = boxes.extents(xyxy).max(1) * CELL
    in_range = (sizes > 0.6 * SMALLEST) & (sizes < 1.5 * LARGEST)
    return Windows(xyxy[in_range] * np.concatenate([zoom, zoom]), salience[in_range])


def _joined(levels: list[Windows]) -> Windows:
    return Windows(np.concatenate([w.xyxy for w in levels]), np.concatenate([w.salience for w in levels]))
