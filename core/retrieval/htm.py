"""The `htm` descriptor: the papers' three aspects, pooled over three zones of a window and reduced."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from foveate.core.arrays import Floats, Pixels, StoredFloats, StoredHalves, require_shape
from foveate.core.fast import planes, whitened
from foveate.core.fast.whitened import Networks, Plan
from foveate.core.imaging import images
from foveate.core.nn.graph import Graph, Session
from foveate.core.retrieval.zones import zones

SIDE, OBJECT_SIDE = 128, 64
NODE_STEP = 4
PLANS = (Plan("edge", 6, 256, 128), Plan("colour", 4, 128, 96))
NETWORK_WEIGHTS = (2.5, 1.0)  # beside the joint histogram, with 1; edge beliefs vary least between images
RIVAL_FRACTION = 0.7  # a centre is believed in only as far as it tops this fraction of the node's best match
FAINT_MATCH = 0.3  # a node whose best match is weaker counts for less
POWER = 0.3  # flattens the histograms, so that a large plain area does not drown the rest
DIMENSIONS = 256
OWN_POWER = 4  # raising it ignores more of what an object shares with its background
OBJECT_WEIGHT = 0.8

# The joint histogram's bins: Lab as OpenCV scales it, finer near grey, and the grey-level difference.
LAB_EDGES = ((86, 172), (116, 125, 133, 148), (116, 125, 136, 156))
DIFFERENCE_EDGES = (6, 24)
JOINT_SHAPE = tuple(len(edges) + 1 for edges in (*LAB_EDGES, DIFFERENCE_EDGES))
JOINT_BINS = int(np.prod(JOINT_SHAPE))
BIN_TABLES = [np.digitize(np.arange(256), edges).astype(np.uint8) for edges in (*LAB_EDGES, DIFFERENCE_EDGES)]


PIXEL_ZONES = {side: zones(side).T.astype(np.float64) for side in (SIDE, OBJECT_SIDE)}


@dataclass(frozen=True, eq=False)
class HtmDescriptor:
    """`mean` and `axes` are the principal components of the pooled features."""

    networks: Networks
    mean: StoredFloats
    axes: StoredHalves

    def __post_init__(self) -> None:
        require_shape("axes", self.axes, len(self.mean), None)

    @property
    def dimensions(self) -> tuple[int, int]:
        return self.axes.shape[1], JOINT_BINS

    @property
    def object_weight(self) -> float:
        return OBJECT_WEIGHT

    def of_whole(self, image: Pixels) -> Floats:
        return np.asarray((self.pooled([image])[0] - self.mean) @ self._axes)

    def of_object(self, window: Pixels) -> Floats:
        """The centre's colours and textures, each as far as it is rarer around it, on the ground."""
        centre, upper, lower = joint_histogram(images.resize(window, (OBJECT_SIDE, OBJECT_SIDE)))
        centre, surround = centre / centre.sum(), (upper + lower) / (upper + lower).sum()
        own = centre * (centre / (centre + surround + 1e-9)) ** OWN_POWER
        return np.asarray(_flattened(own[None])[0] - self.mean[:JOINT_BINS])

    def pooled(self, windows: Sequence[Pixels]) -> Floats:
        rows = []
        for window in windows:
            square = images.resize(window, (SIDE, SIDE))
            sums = zip(self._session(*planes.sense(square[None])), NETWORK_WEIGHTS, strict=True)
            beliefs = [weight * _flattened(groups.T) for [groups], weight in sums]
            rows.append(np.hstack([_flattened(joint_histogram(square)), *beliefs]).ravel())
        return np.array(rows, np.float32)

    @cached_property
    def _axes(self) -> Floats:
        return self.axes.astype(np.float32)

    @cached_property
    def _session(self) -> Session:
        """Each network's beliefs summed over each zone, `(1, groups, zones)`."""
        graph = Graph()
        sensed = planes.inputs(graph, SIDE)
        rows, outputs = np.array([0, 0, -1]), []
        for network in self.networks:
            matches = planes.emit_matches(graph, sensed, network.sense, network.codebook, NODE_STEP)
            matches = graph.op("Reshape", matches, rows)
            best = graph.op("Relu", graph.op("ReduceMax", matches, np.array([1])))
            lead = graph.op(
                "Relu", graph.op("Sub", matches, graph.op("Mul", best, np.array(RIVAL_FRACTION, np.float32)))
            )
            scale = graph.op(
                "Add", graph.op("Reshape", best, np.array([-1, 1])), np.array(FAINT_MATCH, np.float32)
            )
            sums = graph.op("MatMul", lead, graph.op("Div", zones(SIDE // NODE_STEP), scale))
            groups = network.temporal.emit(graph, graph.op("Unsqueeze", sums, np.array([3])))
            outputs.append(graph.op("Reshape", groups, rows))
        return graph.compile(*outputs, threads=1)  # too little work to share out


def joint_histogram(square: Pixels) -> Floats:
    """How often each Lab colour meets each grey-level difference in each zone, `(zones, JOINT_BINS)`."""
    lightness, a, b = cv2.split(cv2.cvtColor(square, cv2.COLOR_RGB2Lab))
    padded = cv2.copyMakeBorder(lightness, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
    difference = cv2.add(cv2.absdiff(lightness, padded[:-1, 1:]), cv2.absdiff(lightness, padded[1:, :-1]))
    codes = np.zeros_like(lightness)
    for plane, table, size in zip((lightness, a, b, difference), BIN_TABLES, JOINT_SHAPE, strict=True):
        codes = codes * size + cv2.LUT(plane, table)
    flat = codes.ravel().astype(np.intp)
    return np.array([np.bincount(flat, zone, JOINT_BINS) for zone in PIXEL_ZONES[len(square)]], np.float32)


def learn(squares: Pixels, rng: Generator) -> HtmDescriptor:
    """From a few thousand unlabelled images `(n, SIDE, SIDE, 3)`."""
    networks = whitened.learn(PLANS, squares[:400], rng)
    unreduced = HtmDescriptor(networks, np.zeros(1, np.float32), np.ones((1, 1), np.float16))
    pooled = unreduced.pooled(list(squares))
    axes = np.linalg.eigh(np.cov(pooled.T))[1][:, ::-1][:, :DIMENSIONS]
    return replace(unreduced, mean=pooled.mean(0), axes=axes.astype(np.float16))


def _flattened(histograms: Floats) -> Floats:
    powers = np.maximum(histograms, 0) ** np.float32(POWER)
    return np.asarray(powers / np.maximum(np.linalg.norm(powers, axis=1, keepdims=True), np.float32(1e-3)))
