"""Asking a model about one image. These functions need no database, so any interface can call them."""

from collections import Counter

import numpy as np

from foveate.app import schemas
from foveate.app.schemas import Box, DetectOptions, FindOptions, ImageSize
from foveate.app.services.pictures import Decoder
from foveate.app.services.registry import Served
from foveate.core import boxes
from foveate.core.detections import Detections
from foveate.core.detector import DIGITS
from foveate.core.errors import InvalidInput
from foveate.core.examples import clean_label, within
from foveate.core.imaging import drawing, images
from foveate.core.imaging.images import Picture
from foveate.core.labels import require_known
from foveate.core.model import ONLY_CLASSIFIES, Model
from foveate.core.postprocess import region

MIN_ALTERNATIVE = 0.05  # the confidence from which another label is worth listing
MAX_ALTERNATIVES = 3
FIND = "find"  # stands for the model in a result that needed none
NOVEL = (
    "This image's light or colour is unlike that of all the model's examples, so objects may be missed. "
    "Check the result, and add a photo like this one to the examples."
)


def detect(served: Served, picture: Picture, options: DetectOptions) -> schemas.DetectResult:
    found, threshold = detected(served, picture, options), served.model.detector.threshold
    answer = schemas.Answer(model=served.name, version=served.version, image=_size(picture))
    return _result(answer, found, threshold, options, _warnings(served.model, picture))


def detected(served: Served, picture: Picture, options: DetectOptions) -> Detections:
    """All that pass the filters, before `max_detections` cuts them."""
    found = served.model.detector.detect(picture, options.min_confidence, options.labels)
    return _filtered(found, picture, options)


def find(decoder: Decoder, image: bytes | Picture, options: FindOptions) -> schemas.DetectResult:
    """The objects in an image that are like the boxed ones in it. That takes no model."""
    from foveate.core import look_alikes  # it imports the recipes, which most servers never need

    given, labels = (
        [each.box.xyxy for each in options.boxes],
        [clean_label(each.label) for each in options.boxes],
    )
    require_known(options.labels, sorted(set(labels)))
    with decoder.open(
        image, lambda *size: look_alikes.decode_scale(within(given, size), labels, *size)
    ) as picture:
        found = look_alikes.find(picture, within(given, picture.size), labels)
    threshold = look_alikes.THRESHOLD if options.min_confidence is None else options.min_confidence
    found = _filtered(found.wanted(threshold, options.labels), picture, options)
    return _result(schemas.Answer(model=FIND, version=0, image=_size(picture)), found, threshold, options, [])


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


def _filtered(found: Detections, picture: Picture, options: DetectOptions) -> Detections:
    """The whole image was searched, because a crop to the region would cut objects and change their scale."""
    if options.min_size or options.max_size:
        sizes = boxes.extents(found.xyxy.round()).max(1)
        found = found[(sizes >= (options.min_size or 0)) & (sizes <= (options.max_size or np.inf))]
    if options.region is None:
        return found
    if not boxes.areas(boxes.clip(region.bounds(options.region), *picture.size))[0]:
        raise InvalidInput("The region lies outside the {} × {} image.".format(*picture.size))
    return found[region.contains(options.region, boxes.centres(found.xyxy))]


def _result(
    answer: schemas.Answer, found: Detections, threshold: float, options: DetectOptions, warnings: list[str]
) -> schemas.DetectResult:
    kept = found[: options.max_detections]
    rows = zip(kept.labels, kept.confidence.tolist(), kept.xyxy.tolist(), _alternatives(kept), strict=True)
    zeros = dict.fromkeys(options.labels or found.names, 0) if options.zeros else {}
    return schemas.DetectResult(
        **vars(answer),
        detections=[
            schemas.Detection(
                label=label, confidence=round(confidence, DIGITS), box=Box.of(box), alternatives=others
            )
            for label, confidence, box, others in rows
        ],
        counts=zeros | Counter(found.labels),
        truncated=len(kept) < len(found),
        threshold=threshold if options.min_confidence is None else options.min_confidence,
        warnings=warnings,
    )


def _warnings(model: Model, picture: Picture) -> list[str]:
    if model.detector.only_classifies:
        return [ONLY_CLASSIFIES]
    return [NOVEL] if model.novelty and model.novelty.of_image(picture.rgb) > 1 else []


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
