"""Exemplar-based detection: the objects in one photo that are like a few marked ones, with no training.

The pretrained box head proposes objects. Each is then judged beside the marks themselves: it must be about as
object-like as they are, about as large, and about as similar to them as they are to each other.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import cv2
import numpy as np

from foveate.core import boxes, parallel, second_look
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.deep import dinov2, fcos, grid_pyramid
from foveate.core.deep.dinov2 import CELL, Tokens
from foveate.core.deep.patch_attention import SAME_WINDOW, PatchAttention
from foveate.core.detections import Detections
from foveate.core.detector import DIGITS
from foveate.core.errors import TooLarge
from foveate.core.fast.foreground_memory import ForegroundMemory
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture
from foveate.core.postprocess.nms import Nms
from foveate.core.recipes import fast
from foveate.core.recipes.deep import localisation

THRESHOLD = 0.5
MAX_CONFIDENCE = 0.999  # so that a proposal never displaces a mark
MIN_OBJECTNESS = 0.3
# In cells: what a typical mark should span, what it must, and what the longest may.
AMPLE, SCANT, LONGEST = 2.6, 1.5, 12
MAX_LOG_RATIO = 1.1  # of a proposal's size to that of the nearest mark
HTM_FRACTION = 0.2  # of a similarity; the rest is DINOv2's
PRIOR_SIMILARITY, MIN_SIMILARITY = 0.55, 0.1  # of two marks: it counts as one more pair; and a floor
LIKE, LIKE_WIDTH = 0.62, 0.1  # of the marks' own similarity: where a proposal is in doubt, and how sharply
ALIKE, STRICTNESS = 0.5, 0.8  # marks that are more similar than this are one product, so `LIKE` rises
# The logit of being one whole object. Smaller ones are forgiven more, since frames and neighbours cut them.
OFFSET, SALIENCE_WEIGHT, MARKS_WEIGHT, SIMILARITY_WEIGHT = 2.8, 2, 1, 2
SMALLER_WEIGHT, LARGER_WEIGHT, SHAPE_WEIGHT = 2.5, 5, 1
HALF_VIVID = 10  # the chroma, in CIELAB, at which a hue counts half
ONE_HUE, HUE_TOLERANCE = 0.75, 0.6  # the length of the marks' mean hue above which it counts; and how far
EXPANDING, EXPANSIONS = 0.7, 3  # the confidence from which a find joins the marks, and how often
SAME_OBJECT = Nms(iou=0.3, inside=0.6)
_STEPS = np.linspace(-0.3, 0.3, 4, dtype=np.float32)
POOLED = np.stack(np.meshgrid(_STEPS, _STEPS), -1).reshape(-1, 2)
MAX_SAMPLED = 2000  # cells, for the image's own mean and spread


def density(marks: Boxes, labels: Sequence[str], width: int, height: int) -> float:
    """DINOv2's cells for each pixel of length. It raises `TooLarge` if the marks would vanish among them."""
    sizes, area = np.sqrt(boxes.areas(marks)), width * height
    smallest = min(float(np.median(sizes[np.equal(labels, label)])) for label in set(labels))
    usual = min(math.sqrt(grid_pyramid.USUAL_CELLS / area), LONGEST / float(boxes.extents(marks).max()))
    most = math.sqrt(grid_pyramid.MAX_FOR_FRAME / area)
    if smallest * most < SCANT:
        raise TooLarge(
            f"In an image of {width} × {height}, objects must be {math.ceil(SCANT / most)} pixels wide, "
            f"and the marked ones have {smallest:.0f}. Cut the image into parts."
        )
    return min(max(AMPLE / smallest, usual), most)


def decode_scale(marks: Boxes, labels: Sequence[str], width: int, height: int) -> float:
    return min(2 * CELL * density(marks, labels, width, height), 1)


def find(picture: Picture, marks: Boxes, labels: Sequence[str]) -> Detections:
    """The marks with a confidence of 1, and then all that may be like them. Boxes are of the full size."""
    with parallel.claimed():
        return Survey.of(picture, marks, labels).like(marks, labels)


@dataclass(frozen=True, eq=False)
class Survey:
    """DINOv2's tokens of a picture, and the box head's proposals. A cell spans `zoom` full-size pixels."""

    picture: Picture
    tokens: Tokens
    zoom: Floats
    proposed: Detections

    @classmethod
    def of(cls, picture: Picture, marks: Boxes, labels: Sequence[str]) -> Self:
        """At the resolution that suits the marks."""
        cells = density(marks, labels, *picture.size)
        columns, rows = (max(1, round(length * cells)) for length in picture.size)
        tokens = dinov2.tiled_tokens(images.resize(picture.rgb, (columns * CELL, rows * CELL)))
        zoom = np.tile(np.divide(picture.size, (columns, rows), dtype=np.float32), 2)
        slots = [(votes, votes.candidates()) for votes in _head().vote(_head().inputs(tokens))]
        found = Detections.joined(
            [Detections.windows(xyxy * zoom, votes.agreement(xyxy)) for votes, xyxy in slots]
        )
        return cls(picture, tokens, zoom, found[SAME_WINDOW.keep(found.xyxy, found.confidence)])

    def objects(self) -> Boxes:
        """Whatever stands out, of any kind."""
        return self.proposed.xyxy[self.proposed.confidence > MIN_OBJECTNESS]

    def like(self, marks: Boxes, labels: Sequence[str]) -> Detections:
        names = tuple(sorted(set(labels)))
        marked = replace(Detections.windows(marks), label_ids=np.searchsorted(names, labels), names=names)
        sizes, of_marks = _log_sizes(self.proposed.xyxy), _log_sizes(marks)
        proposed = self.proposed[np.abs(sizes - sizes.clip(of_marks.min(), of_marks.max())) < MAX_LOG_RATIO]
        refined, features = self._described(np.vstack([marks, proposed.xyxy]))
        own, others = np.split(features, [len(marks)])
        proposed = replace(proposed, xyxy=refined[len(marks) :])

        is_of = [marked.label_ids == label for label in range(len(names))]
        hues = self._hues(proposed.xyxy)
        confidence = np.array(
            [
                _expanded(
                    proposed,
                    others,
                    marks[each],
                    own[each],
                    _hue_match(hues, self._hues(marks[each]).mean(0)),
                )
                for each in is_of
            ]
        )
        nearness = np.array([others @ _unit(own[each].mean(0)) for each in is_of])
        label_ids = np.where(confidence >= confidence.max(0) / 2, nearness, -np.inf).argmax(0)
        best = np.minimum(confidence.max(0), MAX_CONFIDENCE).round(DIGITS)
        found = Detections.joined([marked, replace(proposed, confidence=best, label_ids=label_ids)])
        return found[
            np.union1d(SAME_OBJECT.keep(found.xyxy, found.confidence), range(len(marks)))
        ].by_confidence()

    def _described(self, xyxy: Boxes) -> tuple[Boxes, Floats]:
        """The boxes as the second look moves them, and a unit vector of DINOv2's and the HTMs' features."""
        refined, beliefs = _htm_features(
            self.picture.rgb, boxes.as_boxes(xyxy / np.tile(self.picture.zoom, 2))
        )
        parts = (
            _pooled(self.tokens, xyxy / self.zoom) * (1 - HTM_FRACTION) ** 0.5,
            beliefs * HTM_FRACTION**0.5,
        )
        return self.picture.at_full_size(refined), np.hstack(parts)

    def _hues(self, xyxy: Boxes) -> Floats:
        """Each box's hue, as a vector in CIELAB's a*b* plane whose length goes from 0, if grey, to 1."""
        if not len(xyxy):
            return np.zeros((0, 2), np.float32)
        corners = boxes.as_boxes(xyxy / np.tile(self.picture.zoom, 2))
        points = boxes.centres(corners)[:, None] + POOLED * boxes.extents(corners)[:, None]
        x, y = points.astype(int).clip(0, np.subtract(self.picture.rgb.shape[1::-1], 1)).T
        chroma = cv2.cvtColor(self.picture.rgb[y, x], cv2.COLOR_RGB2LAB)[..., 1:].mean(0) - 128
        return np.asarray(chroma / (np.linalg.norm(chroma, axis=1, keepdims=True) + HALF_VIVID), np.float32)


def _hue_match(hues: Floats, of_marks: Floats) -> Floats:
    """Hue counts only if all marks share a vivid one: grey and white cars stand for red ones too."""
    distances = np.linalg.norm(hues - of_marks, axis=1) * (np.linalg.norm(of_marks) > ONE_HUE)
    return np.asarray(1 / (1 + (distances / HUE_TOLERANCE) ** 4), np.float32)


def _pooled(tokens: Tokens, xyxy: Boxes) -> Floats:
    """The mean token in each box, less a plane that is fitted to the image's tokens.

    What all of an image shares tells nothing apart. And tokens know their place, so that without the slope,
    marks in one corner would find only their neighbours.
    """
    cells = np.arange(0, count := math.prod(tokens.shape[:2]), count // MAX_SAMPLED + 1)
    rows, columns = np.divmod(cells, tokens.shape[1])
    sample, places = tokens[rows, columns].astype(np.float32), np.c_[columns + 0.5, rows + 0.5]
    middle, mean = places.mean(0), sample.mean(0)
    slopes = np.linalg.pinv(places - middle) @ (sample - mean)
    spreads = (sample - (places - middle) @ slopes).std(0)
    own = (
        fcos.sample(tokens, xyxy, POOLED).mean(1, np.float32) - mean - (boxes.centres(xyxy) - middle) @ slopes
    )
    return _unit(np.asarray(own / (spreads + spreads.mean() + 1e-6), np.float32))


def _htm_features(image: Pixels, xyxy: Boxes) -> tuple[Boxes, Floats]:
    """The boxes as the second look moves them, and their centred belief vectors."""
    batches = np.array_split(xyxy, len(xyxy) // second_look.BATCH + 1)
    finer, beliefs = zip(*(_htms().extract(image, Detections.windows(each)) for each in batches), strict=True)
    stacked = np.vstack(beliefs)
    return second_look.moved(xyxy, Detections.joined(finer).xyxy), _unit(stacked - stacked.mean(0))


def _expanded(proposed: Detections, features: Floats, marks: Boxes, own: Floats, hue_match: Floats) -> Floats:
    """The confidence that each proposal is like the marks of one label, whose features are `own`.

    A few marks show little of how their kind varies, so sure finds join them: average query expansion.
    """
    to_marks = likeness = features @ own.mean(0) / _coherence(own)
    is_unmarked = boxes.iou(proposed.xyxy, marks).max(1) < SAME_OBJECT.iou
    confidence = _confidence(proposed, likeness, marks, own) * hue_match
    for _ in range(EXPANSIONS):
        sure = np.flatnonzero((confidence >= EXPANDING) & is_unmarked)
        query = np.vstack([own, features[sure[SAME_OBJECT.keep(proposed.xyxy[sure], confidence[sure])]]])
        likeness = np.maximum(to_marks, features @ query.mean(0) / _coherence(query))
        confidence = _confidence(proposed, likeness, marks, own) * hue_match
    return confidence


def _coherence(vectors: Floats) -> float:
    """The mean similarity of two of them."""
    total = (np.square(vectors.sum(0)).sum() - np.square(vectors).sum()) / 2
    return max(float(total + PRIOR_SIMILARITY) / (math.comb(len(vectors), 2) + 1), MIN_SIMILARITY)


def _confidence(proposed: Detections, likeness: Floats, marks: Boxes, own: Floats) -> Floats:
    """That a proposal is one whole object, and like enough. A `likeness` of 1 is that of a mark."""
    of_marks = np.median((boxes.iou(marks, proposed.xyxy) * proposed.confidence).max(1, initial=0.01))
    larger = _log_sizes(proposed.xyxy) - np.median(_log_sizes(marks))
    # Marks of many sizes say that size matters less.
    tolerance = 1 + LARGER_WEIGHT * np.var(_log_sizes(marks))
    is_object = (
        OFFSET
        + SALIENCE_WEIGHT * np.log(proposed.confidence + 1e-6)
        - MARKS_WEIGHT * np.log(of_marks)
        - SIMILARITY_WEIGHT * np.maximum(1 - likeness, 0)
        - np.where(larger > 0, LARGER_WEIGHT, SMALLER_WEIGHT) * larger**2 / tolerance
        - SHAPE_WEIGHT * np.abs(_elongations(proposed.xyxy) - np.median(_elongations(marks)))
    )
    like = LIKE + STRICTNESS * max(_coherence(own) - ALIKE, 0)
    doubt = np.logaddexp(-is_object, (like - likeness) / LIKE_WIDTH)
    return np.asarray(np.exp(-np.logaddexp(0, doubt)), np.float32)


def _log_sizes(xyxy: Boxes) -> Floats:
    return np.asarray(np.log(boxes.areas(xyxy) + boxes.TINY) / 2)


def _elongations(xyxy: Boxes) -> Floats:
    return np.asarray(np.abs(np.diff(np.log(boxes.extents(xyxy) + boxes.TINY))).ravel())


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-6)))


@cache
def _head() -> PatchAttention:
    return localisation.pretrained_head().attention(grid_pyramid.GridPyramid())


@cache
def _htms() -> ForegroundMemory:
    return fast.pretrained_localizer().memory()
