"""Builds `common`: the ranges of DETR's 8-bit activations, and its calibration and threshold.

It needs everyday photos, but no labels. A teacher labels them: DETR itself, in floats, at a higher
resolution, and only where it says the same of the photo's mirror image.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, evaluation, examples, model_file
from foveate.core.arrays import Pixels
from foveate.core.common import DetrSensor, QueryAttention, QueryClassifier, QueryMemory
from foveate.core.detector import Detector
from foveate.core.evaluation import matching
from foveate.core.examples import Example
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture
from foveate.core.model import Model
from foveate.core.nn.graph import Graph
from foveate.core.postprocess.calibration import Calibration
from foveate.core.postprocess.nms import Nms
from foveate.core.pretrained import blocks, detr, resnet
from foveate.core.pretrained.weights import DETR
from tools import pictures

SIDE = 544  # DETR was trained on larger images, and loses small objects quickly below this
TEACHER_SIDE = 704
TEACHER_PROBABILITY = 0.7  # at 0.9 it leaves so many objects unlabelled that the confidences come out too low
PHOTOS, RANGE_PHOTOS = 200, 32
RANGE_SAMPLE = 20_000  # values of each activation, from each photo
RANGE_PERCENTILES = 0.001, 99.999  # rarer values are clipped, which leaves finer steps for the rest
TILE = 320, 240  # of a mosaic, whose objects are as small and as many as those of a busy scene

# A rider and a horse overlap much and both count, but not a car and a truck on the same box.
SUPPRESSION = Nms(iou=0.7, inside=1, same_label_iou=0.5)
DESCRIPTION = "People and everyday things in real photos: COCO's 80 classes, with no teaching."
REASON = "It is DETR-R50, which its authors trained on COCO."
NOTE = "It was not trained here, so nothing was held out. Score it on photos of your own with `evaluate`."


def build(folder: Path) -> None:
    rng = np.random.default_rng(0)
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in images.SUFFIXES)
    photos = [images.decode(paths[i].read_bytes()).rgb for i in rng.permutation(len(paths))[:PHOTOS]]
    student = _detector(DetrSensor(SIDE, activation_ranges(photos[:RANGE_PHOTOS], rng)))
    teacher = _detector(DetrSensor(TEACHER_SIDE, None))
    labelled = [pseudo_labelled(teacher, photo) for photo in photos]
    mosaics = [mosaic([labelled[i] for i in rng.choice(len(labelled), 4, replace=False)]) for _ in labelled]
    detector = calibrated(student, labelled + mosaics)
    unscored = replace(evaluation.evaluate([], [], detector.threshold), note=NOTE)
    model = Model(detector, "common", REASON, unscored, DESCRIPTION)
    pictures.write(pictures.ROOT / "models", {f"common{model_file.SUFFIX}": model_file.dump(model)})
    print(f"common: {detector.calibration}, threshold {detector.threshold}", file=sys.stderr)


def activation_ranges(photos: Sequence[Pixels], rng: Generator) -> tuple[resnet.Range, ...]:
    layers = resnet.FloatLayers(graph := Graph())
    resnet.backbone(layers, blocks.standard_image(graph), DETR.load(), detr.BACKBONE)
    session = graph.compile(*layers.activations, threads=None)
    samples = []
    for photo in photos:
        size = detr.input_size(photo.shape[1], photo.shape[0], SIDE, resnet.STRIDE)
        activations = session(images.resize(photo, size)[None])
        samples.append([each.ravel()[rng.integers(each.size, size=RANGE_SAMPLE)] for each in activations])
    lows, highs = np.percentile(np.hstack(samples), RANGE_PERCENTILES, axis=1)
    return tuple(zip(np.minimum(lows, 0).tolist(), highs.tolist(), strict=True))


def pseudo_labelled(teacher: Detector, photo: Pixels) -> Example:
    found = teacher.detect(Picture.of(photo))
    mirrored = teacher.detect(Picture.of(np.ascontiguousarray(photo[:, ::-1])))
    turned_back = boxes.as_boxes(mirrored.xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (photo.shape[1], 0) * 2)
    agreed = found[matching.match(found, turned_back, mirrored.labels) >= 0]
    return examples.in_memory(photo, agreed.xyxy, agreed.labels)


def mosaic(four: Sequence[Example]) -> Example:
    tiles = [images.resize(example.picture().rgb, TILE) for example in four]
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    xyxy = [
        (e.xyxy / (e.size * 2) + np.tile(at, 2)) * (TILE * 2) for e, at in zip(four, corners, strict=True)
    ]
    labels = [label for example in four for label in example.labels]
    rgb = np.vstack([np.hstack(tiles[:2]), np.hstack(tiles[2:])])
    return examples.in_memory(rgb, boxes.as_boxes(np.vstack(xyxy)), labels)


def calibrated(detector: Detector, scenes: Sequence[Example]) -> Detector:
    seen = [evaluation.predict(detector, scene) for scene in scenes]
    right = [
        matching.match(detector.calibrated(each), scene.xyxy, scene.labels) >= 0
        for scene, each in zip(scenes, seen, strict=True)
    ]
    calibration = Calibration().fitted(
        np.concatenate([each.top_scores for each in seen]),
        np.concatenate([each.confidence for each in seen]),
        np.concatenate(right),
    )
    detector = replace(detector, calibration=calibration)
    return replace(detector, threshold=evaluation.best_threshold(scenes, [*map(detector.calibrated, seen)]))


def _detector(sensor: DetrSensor) -> Detector:
    parts = QueryAttention(sensor), QueryMemory(sensor), QueryClassifier()
    return Detector(detr.CLASSES, *parts, TEACHER_PROBABILITY, suppression=SUPPRESSION)
