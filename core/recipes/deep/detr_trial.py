"""Decides on held-out photos for which labels DETR's boxes are worth their time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import compress, repeat

import numpy as np

from foveate.core import boxes, model_file, parallel, sampling
from foveate.core.arrays import Floats
from foveate.core.boxes import Boxes
from foveate.core.common import QueryAttention
from foveate.core.deep import proposals
from foveate.core.deep.patch_attention import WORTHY_SALIENCE, PatchAttention
from foveate.core.deep.proposals import Proposals, Proposer
from foveate.core.detector import Detector
from foveate.core.examples import Example
from foveate.core.pretrained.weights import DETR
from foveate.core.progress import Progress
from foveate.core.recipes.feature_cache import FeatureCache, Key

TRIAL_PHOTOS = 12
MIN_SIZE = 0.15  # a label's typical longer side, as a fraction of the photo's. DETR misses smaller objects
TIGHT_IOU = 0.85  # DETR cannot do much better than a head that reaches this
MIN_GAIN = 0.03  # in mean IoU, after one standard error is taken off
MIN_OBJECTS = 3  # of a label, for that error to mean anything
HOPELESS_GAIN, HOPELESS_AFTER = -0.2, 3  # the trial ends if no label does better in so many photos
MIN_OBJECTNESS, MIN_IOU = 0.5, 0.3


def winners(held: Sequence[tuple[Detector, Example]], features: FeatureCache, progress: Progress) -> set[str]:
    """The labels whose objects DETR boxes better than the head does. Each photo is new to its detector."""
    photos = [photo for _, photo in held]
    sizes = _by_label(photos, [boxes.extents(photo.xyxy).max(1) / max(photo.size) for photo in photos])
    large = sorted(
        label for label, own in sizes.items() if len(own) >= MIN_OBJECTS and np.median(own) >= MIN_SIZE
    )
    balanced = sampling.round_robin([pair for pair in held if label in pair[1].labels] for label in large)
    trial = list(dict.fromkeys(balanced))[:TRIAL_PHOTOS]
    photos, of_head = [photo for _, photo in trial], parallel.map(lambda pair: _head_fits(*pair), trial)
    loose = {
        label
        for label, own in _by_label(photos, of_head).items()
        if label in large and np.mean(own) < TIGHT_IOU
    }
    differences: list[Floats] = []
    gains: dict[str, list[float]] = {}
    for n, photo in enumerate(photos if loose else [], 1):
        of_detr = _detr_fits(photo, features, progress)
        differences.append(of_detr * (of_detr >= MIN_IOU) - of_head[n - 1])  # a miss is no gain, however near
        gains = {label: own for label, own in _by_label(photos[:n], differences).items() if label in loose}
        progress(n / len(photos), "checking DETR's proposals")
        if n >= HOPELESS_AFTER and max(map(np.mean, gains.values()), default=0) < HOPELESS_GAIN:
            break
    return {
        label
        for label, own in gains.items()
        if len(own) >= MIN_OBJECTS and np.mean(own) - np.std(own, ddof=1) / np.sqrt(len(own)) > MIN_GAIN
    }


def proposing(detector: Detector, labels: set[str]) -> Detector:
    """The detector with DETR's boxes for these labels, and the second look for the others."""
    assert isinstance(detector.attention, PatchAttention)
    takes = tuple(label in labels for label in detector.labels)
    proposer = replace(_proposer(), labels=takes) if any(takes) else None
    look = detector.second_look and replace(detector.second_look, refines=tuple(not each for each in takes))
    return replace(detector, attention=replace(detector.attention, proposer=proposer), second_look=look)


def proposed_labels(detector: Detector | None) -> set[str]:
    """The labels that a detector takes DETR's boxes for."""
    if (
        detector
        and isinstance(detector.attention, PatchAttention)
        and (proposer := detector.attention.proposer)
    ):
        return set(compress(detector.labels, proposer.labels or repeat(True)))
    return set()


def _by_label(photos: Sequence[Example], values: Sequence[Floats]) -> dict[str, list[float]]:
    """Gather one value for each box of each photo."""
    gathered = defaultdict(list)
    for photo, own in zip(photos, values, strict=True):
        for label, value in zip(photo.labels, own.tolist(), strict=True):
            gathered[label].append(value)
    return gathered


def _head_fits(detector: Detector, photo: Example) -> Floats:
    attention = proposing(detector, set()).attention
    windows = attention.windows(picture := photo.picture(attention.decode_scale))
    return _fits(photo, picture.at_full_size(windows.xyxy[windows.confidence > WORTHY_SALIENCE]))


def _detr_fits(photo: Example, features: FeatureCache, progress: Progress) -> Floats:
    cached = features.table(Proposals, _proposer())
    if (key := Key.of(photo.id)) not in cached:
        DETR.fetch(progress)
        cached[key] = _proposer().propose(photo.picture(lambda *size: proposals.SIDE / min(size)).rgb)
    xyxy, objectness = cached[key]
    return _fits(photo, boxes.as_boxes(xyxy[objectness > MIN_OBJECTNESS] * (photo.size * 2)))


def _fits(photo: Example, found: Boxes) -> Floats:
    """Each object's IoU with the box that fits it best."""
    return np.asarray(boxes.iou(photo.xyxy, found).max(1, initial=0))


@cache
def _proposer() -> Proposer:
    """In the 8-bit arithmetic of `common`."""
    common = model_file.load((files("foveate.models") / "common.safetensors").read_bytes()).detector.attention
    assert isinstance(common, QueryAttention)
    return Proposer(ranges=common.sensor.ranges)
