"""The parts of `common`: DETR's object queries as attention, and its class head as the classifier.

One pass of the network does all the work, so attention hands each window's class probabilities on.
"""

import math
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.detections import AttentionMaps, Detections
from foveate.core.imaging import crops, images
from foveate.core.imaging.images import Picture
from foveate.core.pretrained import detr, resnet
from foveate.core.pretrained.detr import Queries
from foveate.core.pretrained.weights import DETR_NAME, DetrName

MIN_OBJECTNESS = 0.05
SHOWN_OBJECTNESS = 0.5  # a picture of attention leaves out the queries below it
WELL_RESOLVED = 3 * resnet.STRIDE  # pixels; the smaller an object is than this, the more often its box is off


@dataclass(frozen=True)
class DetrSensor:
    """DETR on an image that is resized to the area of a square of `side`.

    `ranges` are those of the backbone's activations, for 8-bit arithmetic; None computes in floats.
    """

    side: Annotated[int, Field(ge=128, le=1024)]
    ranges: resnet.Ranges | None
    weights: DetrName = DETR_NAME

    def sense(self, image: Pixels) -> Queries:
        """With boxes in the image's own pixels."""
        height, width = image.shape[:2]
        size = detr.input_size(width, height, self.side, resnet.STRIDE)
        queries = detr.network(self.ranges)(images.resize(image, size))
        return replace(queries, xyxy=boxes.as_boxes(queries.xyxy / (size * 2) * ((width, height) * 2)))


@dataclass(frozen=True)
class QueryAttention:
    """A window for each object query. Its salience is the query's objectness, less for a small box."""

    sensor: DetrSensor
    kind: Literal["queries"] = "queries"

    def decode_scale(self, width: int, height: int) -> float:
        return min(self.sensor.side / math.sqrt(width * height), 1)

    def windows(self, picture: Picture) -> Detections:
        return self._windows(self.sensor.sense(picture.rgb), picture, MIN_OBJECTNESS)

    def attention_maps(self, picture: Picture) -> AttentionMaps:
        queries = self.sensor.sense(picture.rgb)
        windows = self._windows(queries, picture, SHOWN_OBJECTNESS)
        maps = queries.attention[queries.objectness > SHOWN_OBJECTNESS]
        rows, columns = maps.shape[1:]
        peaks = np.unravel_index(maps.reshape(-1, rows * columns).argmax(1), (rows, columns))
        maxima = (np.stack(peaks[::-1], 1) + 0.5) / (columns, rows) * picture.rgb.shape[1::-1]
        joint = (maps / maps.max((1, 2), keepdims=True)).max(0, initial=0)
        return AttentionMaps(
            {"cross-attention": joint}, maxima.astype(np.float32), boxes.centres(windows.xyxy), windows
        )

    def _windows(self, queries: Queries, picture: Picture, min_objectness: float) -> Detections:
        sides = self.sensor.side * np.sqrt(boxes.areas(queries.xyxy) / math.prod(picture.rgb.shape[:2]))
        salience = queries.objectness * np.minimum(sides / WELL_RESOLVED, 1)
        kept = queries.objectness > min_objectness
        return Detections.windows(queries.xyxy[kept], salience[kept], queries.probabilities[kept])


@dataclass(frozen=True)
class QueryMemory:
    """A window's belief vector is its query's class probabilities."""

    sensor: DetrSensor
    kind: Literal["queries"] = "queries"
    dimensions: ClassVar[int] = len(detr.CLASSES)

    def extract(self, image: Pixels, windows: Detections) -> tuple[Detections, Floats]:
        if windows.features is not None:
            return windows, windows.features
        # A window that no query gave costs a pass of the network, so only the first is looked at.
        first = windows[:1]
        beliefs = [self._main_object(crop) for crop in crops.cut(image, first.xyxy)]
        return first, np.array(beliefs, np.float32).reshape(-1, self.dimensions)

    def _main_object(self, image: Pixels) -> Floats:
        """The class probabilities of the query that is surest, largest and nearest to the middle."""
        queries, size = self.sensor.sense(image), np.array(image.shape[1::-1])
        odds = queries.probabilities.max(1) / (1.01 - queries.probabilities.max(1))
        centrality = 1 - np.abs(boxes.centres(queries.xyxy) / size - 0.5).sum(1)
        return np.asarray(
            queries.probabilities[(odds * np.sqrt(boxes.areas(queries.xyxy)) * centrality).argmax()]
        )


@dataclass(frozen=True)
class QueryClassifier:
    """DETR's class head has already run, so the beliefs are the answer."""

    kind: Literal["queries"] = "queries"
    dimensions: ClassVar[int] = len(detr.CLASSES)
    labels: ClassVar[int] = len(detr.CLASSES)

    def predict(self, beliefs: Floats) -> Floats:
        return beliefs
