"""The attention of `deep`: an FCOS-style head over DINOv2's patches, which DETR's proposals may join."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from foveate.core import boxes, parallel
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.deep import dinov2, fcos, proposals
from foveate.core.deep.dinov2 import CELL, Dinov2Sensor, Tokens
from foveate.core.deep.fcos import Votes
from foveate.core.deep.grid_pyramid import MIN_COARSE_SIZE, GridPyramid
from foveate.core.deep.proposals import Proposals, Proposer
from foveate.core.detections import AttentionMaps, Detections
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture
from foveate.core.nn.conv_net import ConvNet
from foveate.core.nn.graph import Graph, Session
from foveate.core.postprocess.nms import Nms, soft_nms

MIN_SALIENCE = 0.015
WORTHY_SALIENCE = 0.15
CELLS_PER_FAINT_WINDOW = 12  # bounds how many that are less salient than that go on to be named
SAME_WINDOW = Nms(iou=0.7, inside=1)

RAY_STEPS = (1, 2, 3, 5, 8, 12)
RAYS = [
    (down * step, across * step)
    for step in RAY_STEPS
    for down in (-1, 0, 1)
    for across in (-1, 0, 1)
    if down or across
]
COMPARED_DIMENSIONS = 96
INPUTS = dinov2.DIMENSIONS + len(RAYS)

ROI_SIDE = 8
ROI_RADIUS = 0.36  # of a box's sides, from its centre: its rim is mostly background and neighbours
_STEPS = np.linspace(-ROI_RADIUS, ROI_RADIUS, ROI_SIDE, dtype=np.float32)
ROI_POINTS = np.stack(np.meshgrid(_STEPS, _STEPS), -1).reshape(-1, 2)


def with_self_similarity(cells: Floats) -> Floats:
    """Append each cell's cosine with the cells along eight rays, `(rows, columns, INPUTS)`.

    Self-similarity (Shechtman and Irani 2007) drops where an object ends, whatever the object, so what is
    learned of one holds for all.
    """
    rows, columns = cells.shape[:2]
    leading = cells[..., :COMPARED_DIMENSIONS]
    units = leading / (np.linalg.norm(leading, axis=2, keepdims=True) + np.float32(1e-6))
    cosines = np.zeros((rows, columns, len(RAYS)), np.float32)
    for i, (down, across) in enumerate(RAYS):
        if (down, across) > (0, 0) and down < rows and abs(across) < columns:
            here = np.s_[: rows - down, max(-across, 0) : columns - max(across, 0)]
            there = np.s_[down:, max(across, 0) : columns + min(across, 0)]
            cosine = np.einsum("yxd,yxd->yx", units[here], units[there])
            cosines[(*here, i)] = cosines[(*there, RAYS.index((-down, -across)))] = cosine
    return np.concatenate([cells, 4 * cosines - 1], 2)  # about as wide a spread as the cells have


def padded(maps: Floats, stride: int) -> Floats:
    """With zeros below and on the right, so that the rows and columns are multiples of `stride`."""
    margins = [(0, -length % stride) for length in maps.shape[:2]]
    return np.pad(maps, margins + [(0, 0)] * (maps.ndim - 2))


def roi_samples(cells: Floats, xyxy: Boxes) -> Floats:
    """A regular grid of the cells in each box, `(n, ROI_SIDE², dimensions)`."""
    return fcos.sample(cells, xyxy, ROI_POINTS)


@dataclass(frozen=True, eq=False)
class FeatureLevel:
    """One slot of the head at one resolution. `zoom` turns its cells into pixels of `Picture.rgb`."""

    cells: Floats
    votes: Votes
    zoom: Floats
    is_coarse: bool


@dataclass(frozen=True, eq=False)
class PatchAttention:
    """It hands the `roi_samples` of its windows on as their features.

    `sensor` is fitted to the examples. The head also reads `generic`, with which it was pretrained.
    Unless objects may be `nested`, a window inside a more salient one loses salience.
    """

    sensor: Dinov2Sensor
    net: ConvNet
    levels: GridPyramid
    proposer: Proposer | None = None
    generic: Dinov2Sensor | None = None
    nested: bool = False
    kind: Literal["patches"] = "patches"

    def __post_init__(self) -> None:
        shapes = [(INPUTS * len(self._sensors), slots * fcos.CHANNELS, 1) for slots in (1, fcos.SLOTS)]
        if (self.net.inputs, self.net.outputs, self.net.layers[0].stride) not in shapes:
            raise ValueError("the attention network does not fit the sensor")

    def decode_scale(self, width: int, height: int) -> float:
        for_proposals = proposals.SIDE / np.sqrt(width * height) if self.proposer else 0
        return min(max(self.levels.finest(width, height) * CELL, for_proposals), 1)

    def windows(self, picture: Picture) -> Detections:
        return self._windows(self._levels(picture), picture.rgb)

    def attention_maps(self, picture: Picture) -> AttentionMaps:
        levels = self._levels(picture)
        size = levels[0].cells.shape[1::-1]
        strength = np.array([cv2.resize(level.votes.strength, size) for level in levels], np.float32).max(0)
        peaks = (strength >= cv2.dilate(strength, np.ones((3, 3), np.uint8))) & (strength > WORTHY_SALIENCE)
        maxima = (np.argwhere(peaks)[:, ::-1] + 0.5) * levels[0].zoom[:2]
        found = self._windows(levels, picture.rgb)
        windows = found[found.confidence > WORTHY_SALIENCE]
        return AttentionMaps(
            {"votes": strength}, maxima.astype(np.float32), boxes.centres(windows.xyxy), windows
        )

    def inputs(self, tokens: Tokens) -> Floats:
        """What the head reads. The first `dinov2.DIMENSIONS` channels are the cells of `sensor`."""
        parts = parallel.shared(lambda sensor: with_self_similarity(sensor.reduce(tokens)), self._sensors)
        return np.concatenate(parts, 2)

    def vote(self, inputs: Floats) -> list[Votes]:
        """Run the head, which gives the votes of each slot."""
        outputs = self._session(padded(inputs, self.net.stride)[None])[0][0, : len(inputs), : inputs.shape[1]]
        return [Votes.of(slot) for slot in np.split(outputs, self.net.outputs // fcos.CHANNELS, 2)]

    def candidates(self, inputs: Floats) -> Boxes:
        """The head's boxes, in cells."""
        return np.vstack([votes.candidates() for votes in self.vote(inputs)])

    @property
    def _sensors(self) -> list[Dinov2Sensor]:
        return [self.sensor, self.generic] if self.generic else [self.sensor]

    def _levels(self, picture: Picture) -> list[FeatureLevel]:
        levels, image = [], picture.rgb
        for n, (columns, rows) in enumerate(self.levels.grids(*picture.size)):
            image = images.resize(image, (columns * CELL, rows * CELL))
            inputs = self.inputs(dinov2.tiled_tokens(image))
            zoom = np.array([picture.rgb.shape[1] / columns, picture.rgb.shape[0] / rows] * 2, np.float32)
            cells = inputs[..., : dinov2.DIMENSIONS]
            levels += [FeatureLevel(cells, votes, zoom, n > 0) for votes in self.vote(inputs)]
        return levels

    def _windows(self, levels: list[FeatureLevel], image: Pixels) -> Detections:
        """If only some labels take DETR's proposals, each window's `scores` say which labels it is for."""
        proposed = self.proposer.propose(image) if self.proposer else None
        if not (self.proposer and self.proposer.labels) or all(self.proposer.labels):
            return self._merged(levels, proposed)
        takes = np.array(self.proposer.labels, np.float32)
        parts = (self._merged(levels, proposed), takes), (self._merged(levels, None), 1 - takes)
        return Detections.joined([replace(each, scores=np.tile(own, (len(each), 1))) for each, own in parts])

    def _merged(self, levels: list[FeatureLevel], proposed: Proposals | None) -> Detections:
        found = [_candidates(level, proposed) for level in levels]
        sources = np.repeat(np.arange(len(levels)), [len(xyxy) for xyxy, _ in found])
        xyxy, salience = (np.concatenate(each) for each in zip(*found, strict=True))
        kept = SAME_WINDOW.keep(xyxy, salience)
        salience[kept] = soft_nms(xyxy[kept], salience[kept], nested=self.nested)
        kept = kept[np.argsort(-salience[kept], kind="stable")]
        faint = levels[0].votes.strength.size // CELLS_PER_FAINT_WINDOW
        kept = kept[: np.count_nonzero(salience[kept] > WORTHY_SALIENCE) + faint]
        kept = kept[salience[kept] > MIN_SALIENCE]
        features = np.empty((len(kept), len(ROI_POINTS), dinov2.DIMENSIONS), np.float32)
        for source, level in enumerate(levels):
            own = sources[kept] == source
            features[own] = roi_samples(level.cells, xyxy[kept[own]] / level.zoom)
        return Detections.windows(xyxy[kept], salience[kept], features)

    @cached_property
    def _session(self) -> Session:
        graph = Graph()
        planes = graph.op("Transpose", graph.input([1, None, None, self.net.inputs]), perm=[0, 3, 1, 2])
        return graph.compile(graph.op("Transpose", self.net.emit(graph, planes), perm=[0, 2, 3, 1]))


def _candidates(level: FeatureLevel, proposed: Proposals | None) -> tuple[Boxes, Floats]:
    """A level's own boxes and the proposed ones, in pixels, with their salience."""
    xyxy, frame = level.votes.candidates(), np.array(level.cells.shape[1::-1] * 2, np.float32)
    if proposed:
        xyxy = np.vstack([xyxy, proposed.xyxy * frame])
    salience = level.votes.agreement(xyxy) * (proposed.trust(xyxy / frame) if proposed else np.float32(1))
    kept = (salience > MIN_SALIENCE) & (boxes.extents(xyxy).max(1) >= MIN_COARSE_SIZE * level.is_coarse)
    return xyxy[kept] * level.zoom, salience[kept]
