"""Attention that is learned: a small network over the HTMs' beliefs votes for objects' centres and sizes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from foveate.core import boxes, images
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
LEAST_SALIENCE = 0.1  # lowering it finds fainter objects, and gives the classifier more windows to refuse


@dataclass(frozen=True, eq=False)
class LearnedAttention:
    networks: Networks
    net: ConvNet
    pyramid: Pyramid
    kind: Literal["learned"] = "learned"

    def __post_init__(self) -> None:
        first, last = self.net.layers[0], self.net.layers[-1]
        if (first.inputs, last.outputs) != (
            whitened.depth(self.networks),
            votes.CHANNELS,
        ) or first.stride > 1:
            raise ValueError("the attention network does not fit the HTMs")

    def detail(self, width: int, height: int) -> float:
        return min(self.pyramid.scales(width, height)[0], 1)

    def windows(self, picture: Picture) -> Windows:
        return _joined([_windows(cast, zoom) for cast, zoom in self._levels(picture)])

    def windows_at_one_level(self, image: Pixels) -> Windows:
        """For an image that is already at the resolution of a level, as a training scene is."""
        return _windows(self._vote(image), np.full(2, CELL, np.float32))

    def gaze(self, picture: Picture) -> Gaze:
        levels = list(self._levels(picture))
        size = levels[0][0].shape[:0:-1]
        maps = {
            name: np.max([cv2.resize(sigmoid(cast[channel]), size) for cast, _ in levels], axis=0)
            for name, channel in (("figure", votes.FIGURE), ("centres", votes.CENTRE))
        }
        windows = _joined([_windows(cast, zoom) for cast, zoom in levels])
        maxima = np.concatenate([(votes.peaks(cast, LEAST_SALIENCE) + 0.5) * zoom for cast, zoom in levels])
        return Gaze(maps, maxima.astype(np.float32), boxes.centres(windows.xyxy), windows)

    def _levels(self, picture: Picture) -> Iterator[tuple[Floats, Floats]]:
        """Each level's votes, and the pixels of `picture.rgb` that one of its cells spans."""
        image = picture.rgb
        for scale in self.pyramid.scales(*picture.size):
            columns, rows = (max(1, round(length * scale / CELL)) for length in picture.size)
            image = images.resize(image, (columns * CELL, rows * CELL))
            zoom = np.array([picture.rgb.shape[1] / columns, picture.rgb.shape[0] / rows], np.float32)
            yield in_tiles(self._vote, image, CELL, self._reach), zoom

    def _vote(self, image: Pixels) -> Floats:
        return np.asarray(self._session(image[None])[0][0])

    @cached_property
    def _reach(self) -> int:
        return CELL * (1 + sum(layer.margin for layer in self.net.layers))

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
