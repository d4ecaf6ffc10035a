"""Asking a model about one image. These functions need no database, so any interface can call them."""

from collections import Counter

import numpy as np

from foveate.app import schemas
from foveate.app.schemas import Box, DetectOptions, ImageSize
from foveate.app.services.registry import Served
from foveate.core import boxes
from foveate.core.detections import Detections
from foveate.core.detector import DIGITS
from foveate.core.errors import InvalidInput
from foveate.core.imaging import drawing, images
from foveate.core.imaging.images import Picture

MIN_ALTERNATIVE = 0.05  # the confidence from which another label is worth listing
MAX_ALTERNATIVES = 3


def detect(served: Served, picture: Picture, options: DetectOptions) -> schemas.DetectResult:
    found = find(served, picture, options)
    kept = found[: options.max_detections]
    rows = zip(kept.labels, kept.confidence.tolist(), kept.xyxy.tolist(), _alternatives(kept), strict=True)
    return schemas.DetectResult(
        model=served.name,
        version=served.version,
        image=_size(picture),
        detections=[
            schemas.Detection(
                label=label, confidence=round(confidence, DIGITS), box=Box.of(box), alternatives=others
            )
            for label, confidence, box, others in rows
        ],
        counts=Counter(found.labels),
        truncated=len(kept) < len(found),
    )


def classify(served: Served, picture: Picture) -> schemas.ClassifyResult:
    detector = served.model.detector
    probabilities = detector.classify(picture)
    guesses = [
        schemas.Guess(label=detector.labels[i], confidence=round(float(probabilities[i]), DIGITS))
        for i in np.argsort(-probabilities, kind="stable")
    ]
    return schemas.ClassifyResult(
        model=served.name, version=served.version, image=_size(picture), labels=guesses
    )


def attend(served: Served, picture: Picture) -> schemas.AttentionResult:
    seen = served.model.detector.attention.attention_maps(picture)
    xyxy = picture.at_full_size(seen.windows.xyxy)
    return schemas.AttentionResult(
        model=served.name,
        version=served.version,
        image=_size(picture),
        windows=[
            schemas.Window(box=Box.of(box), salience=round(salience, DIGITS))
            for box, salience in zip(xyxy.tolist(), seen.windows.confidence.tolist(), strict=True)
        ],
        maxima=np.rint(seen.maxima * picture.zoom).astype(int).tolist(),
        centroids=np.rint(seen.centroids * picture.zoom).astype(int).tolist(),
    )


def draw_attention(served: Served, picture: Picture) -> bytes:
    """A PNG of attention's maps, with the maxima, centroids and windows."""
    return images.encode(
        drawing.draw_attention_maps(picture, served.model.detector.attention.attention_maps(picture)), "png"
    )


def find(served: Served, picture: Picture, options: DetectOptions) -> Detections:
    """All that pass the filters, before `max_detections` cuts them."""
    found = served.model.detector.detect(picture, options.min_confidence, options.labels)
    if options.region is None:
        return found
    # The whole image is searched, because a crop would cut objects and change their scale.
    region = boxes.clip(boxes.as_boxes(options.region), *picture.size)
    if not boxes.areas(region)[0]:
        raise InvalidInput("The region lies outside the {} × {} image.".format(*picture.size))
    centres = boxes.centres(found.xyxy)
    return found[np.flatnonzero(((centres >= region[:, :2]) & (centres < region[:, 2:])).all(1))]


def _alternatives(found: Detections) -> list[list[schemas.Guess]]:
    listed: list[list[schemas.Guess]] = [[] for _ in range(len(found))]
    if found.scores is not None:
        likely = found.scores >= MIN_ALTERNATIVE
        likely[np.arange(len(found)), found.label_ids] = False
        for row, label in np.argwhere(likely)[np.argsort(-found.scores[likely], kind="stable")].tolist():
            confidence = round(float(found.scores[row, label]), DIGITS)
            listed[row].append(schemas.Guess(label=found.names[label], confidence=confidence))
    return [each[:MAX_ALTERNATIVES] for each in listed]


def _size(picture: Picture) -> ImageSize:
    return ImageSize(width=picture.size[0], height=picture.size[1])
