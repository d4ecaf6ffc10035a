"""The attention of `fast`: a U-Net over the HTMs' beliefs, with a CenterNet head, on an image pyramid."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.detections import AttentionMaps, Detections
from foveate.core.fast import centernet, whitened
from foveate.core.fast.pyramid import MAX_SIZE, MIN_SIZE, STEP, Pyramid
from foveate.core.fast.whitened import Networks
from foveate.core.imaging.images import Picture
from foveate.core.imaging.tiling import Resized, in_tiles
from foveate.core.nn.activations import sigmoid
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.graph import Graph, Session

CELL = 8  # pixels of a level for each vote
NODE_STEP = CELL // whitened.POOL
BELIEF_TILE, VOTE_TILE = 48, 224  # cells; they bound the memory of one pass, whatever the image
BLOCK = 2 * VOTE_TILE  # cells whose pixels and beliefs are held at one time, which is about 150 MB
MIN_SALIENCE = 0.06  # lowering it finds fainter objects, and gives the classifier more windows to refuse
# The windows that a level gives, in its own pixels. A coarse level leaves small objects to the finer one.
MIN_WINDOW, MIN_COARSE_WINDOW, MAX_WINDOW = 0.6 * MIN_SIZE, 0.85 * MAX_SIZE / STEP, 1.5 * MAX_SIZE


@dataclass(frozen=True, eq=False)
class PyramidLevel:
    """The head's `outputs` at one level, whose cells each span `zoom` pixels of the picture."""

    outputs: Floats
    zoom: Floats
    windows: Detections

    @classmethod
    def of(cls, outputs: Floats, zoom: Floats, shortest: float) -> PyramidLevel:
        xyxy, salience = centernet.merge(outputs, MIN_SALIENCE)
        sizes = boxes.extents(xyxy).max(1) * CELL
        in_range = (sizes > shortest) & (sizes < MAX_WINDOW)
        return cls(outputs, zoom, Detections.windows(xyxy[in_range] * np.tile(zoom, 2), salience[in_range]))

    def probabilities(self, channel: int, onto: PyramidLevel) -> Floats:
        """One channel of logits as a map from 0 to 1, on the cells of a finer level."""
        factor = float(self.zoom[0] / onto.zoom[0])
        matrix, size = np.c_[np.eye(2) * factor, [(factor - 1) / 2] * 2], onto.outputs.shape[:0:-1]
        moved = cv2.warpAffine(sigmoid(self.outputs[channel]), matrix, size, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(moved, np.float32)


@dataclass(frozen=True, eq=False)
class LearnedAttention:
    networks: Networks
    net: ConvNet
    pyramid: Pyramid
    kind: Literal["learned"] = "learned"

    def __post_init__(self) -> None:
        shape = self.net.inputs, self.net.layers[0].stride, self.net.outputs
        if shape != (whitened.depth(self.networks), 1, centernet.CHANNELS):
            raise ValueError("the attention network does not fit the HTMs")

    def decode_scale(self, width: int, height: int) -> float:
        self.pyramid.require_fit(width, height)
        return min(self.pyramid.scales(width, height)[0], 1)

    def windows(self, picture: Picture) -> Detections:
        return Detections.joined([level.windows for level in self._levels(picture)])

    def windows_at_one_level(self, image: Pixels) -> Detections:
        """The windows of an image that already has a level's resolution, as a training scene does."""
        outputs = self._vote(Resized(image, (image.shape[1], image.shape[0])))
        return PyramidLevel.of(outputs, np.full(2, CELL, np.float32), MIN_WINDOW).windows

    def attention_maps(self, picture: Picture) -> AttentionMaps:
        levels = self._levels(picture)
        maps = {
            name: np.max([level.probabilities(channel, levels[0]) for level in levels], axis=0)
            for name, channel in (("foreground", centernet.FOREGROUND), ("centres", centernet.CENTRE))
        }
        windows = Detections.joined([level.windows for level in levels])
        maxima = np.concatenate(
            [(centernet.peaks(each.outputs, MIN_SALIENCE) + 0.5) * each.zoom for each in levels]
        )
        return AttentionMaps(maps, maxima.astype(np.float32), boxes.centres(windows.xyxy), windows)

    def _levels(self, picture: Picture) -> list[PyramidLevel]:
        self.pyramid.require_fit(*picture.size)
        finest, *coarser = self.pyramid.scales(*picture.size)
        # Rounded up, as a JPEG's decoder does, which then leaves nothing to resize.
        width, height = (math.ceil(round(length * finest, 6)) or 1 for length in picture.size)
        image = Resized.of(picture.rgb, (width, height))
        zoom = CELL * np.divide(picture.rgb.shape[1::-1], image.size, dtype=np.float32)
        levels = [PyramidLevel.of(self._vote(image), zoom, MIN_WINDOW)]
        for _ in coarser:
            image, zoom = image.quartered(), zoom * STEP
            levels.append(PyramidLevel.of(self._vote(image), zoom, MIN_COARSE_WINDOW))
        return levels

    def _vote(self, image: Resized) -> Floats:
        """The head's outputs for every cell, computed in one block after another."""

        def vote(rows: slice, columns: slice) -> Floats:
            return self._vote_in_block(image.crop(_in_pixels(rows), _in_pixels(columns)))

        columns, rows = (math.ceil(length / CELL) for length in image.size)
        padded = rows + -rows % self.net.stride, columns + -columns % self.net.stride
        [outputs] = in_tiles(vote, padded, BLOCK, self._margin, shared=False)
        return np.asarray(outputs[:, :rows, :columns])

    def _vote_in_block(self, image: Pixels) -> Floats:
        """The HTMs take most of the memory, and the network reaches farthest, so each has its own tiles."""

        def believe(rows: slice, columns: slice) -> Floats:
            return self._believe(image[None, _in_pixels(rows), _in_pixels(columns)])

        def vote(rows: slice, columns: slice) -> Floats:
            return self._session(beliefs[..., rows, columns])[0]

        cells = len(image) // CELL, image.shape[1] // CELL
        beliefs = in_tiles(believe, cells, BELIEF_TILE, 1)
        return in_tiles(vote, cells, VOTE_TILE, self._margin)

    @cached_property
    def _margin(self) -> int:
        """The receptive field in cells, rounded up so that every tile is aligned with the stride."""
        return self.net.stride * (self.net.receptive_field // self.net.stride + 1)

    @cached_property
    def _believe(self) -> Callable[[Pixels], Floats]:
        return whitened.believer(self.networks, NODE_STEP)

    @cached_property
    def _session(self) -> Session:
        graph = Graph()
        return graph.compile(self.net.emit(graph, graph.input([1, self.net.inputs, None, None])), spread=True)


def _in_pixels(cells: slice) -> slice:
    return slice(cells.start * CELL, cells.stop * CELL)
