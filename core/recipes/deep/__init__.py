"""The `deep` recipe: a pretrained box head and a kernel classifier over DINOv2, and DETR where it pays."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median_low
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel
from foveate.core.classifiers import kernel
from foveate.core.deep.patch_attention import PatchAttention
from foveate.core.detector import Detector
from foveate.core.examples import Example
from foveate.core.postprocess.calibration import Calibration
from foveate.core.postprocess.nms import Nms
from foveate.core.pretrained.weights import DINOV2
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes import hard_negatives
from foveate.core.recipes.deep import classification, detr_trial, localisation, scenes, second_look
from foveate.core.recipes.deep.crop_sampler import Crop, CropSampler
from foveate.core.recipes.feature_cache import FeatureCache

MIN_CELLS, CELLS_PER_OBJECT, USUAL_CELLS, CELLS_PER_LABEL, MAX_CELLS = 15_000, 1250, 50_000, 7000, 400_000
CELLS_PER_PHOTO = 6000
CROPS_FACTOR = 2  # the views of tight crops differ so much that more of them pay
WHOLE_IMAGE_FRACTION = 0.2  # of the cells, when images are labelled as a whole and finding matters less
NEGATIVES_FRACTION = 0.1  # of those, for photos without objects beside cut-outs
MAX_MINED_PHOTOS = 200  # without objects; searching one takes as long as a request
COMPONENTS = 400
MIN_NESTED, MAX_COMPARED = 0.1, 256  # the fraction of the objects that lie in others; boxes of one photo

# A window is sure only if attention is too. Held-out examples correct this.
CALIBRATION = Calibration(slope=0.3, share=0.7, salience=2.7, offset=2.3)
# A model of one example a label doubts every other, and nothing can be held out to correct that.
ONE_SHOT_CALIBRATION = replace(CALIBRATION, offset=4.3)
THRESHOLD = 0.5


@dataclass(frozen=True)
class DeepRecipe:
    """`effort` scales how many cells DINOv2 computes, and with that the time that training takes."""

    effort: float = 1
    max_folds: ClassVar[int] = 2

    def learn(
        self,
        examples: Sequence[Example],
        labels: tuple[str, ...],
        rng: Generator,
        progress: Progress = silent,
        start: Detector | None = None,
        features: FeatureCache | None = None,
    ) -> Detector:
        DINOV2.fetch(span(progress, 0, 0.02))
        features = features or FeatureCache()
        before = start.attention if start and isinstance(start.attention, PatchAttention) else None

        objects = sum(len(example.labels) for example in examples)
        mostly_whole = 2 * sum(example.kind == "window" for example in examples) > objects
        sampler = CropSampler.of(examples, labels, features, rng)
        cells = _budget(examples, len(labels)) * self.effort * (WHOLE_IMAGE_FRACTION if mostly_whole else 1)
        crops = _crops(sampler, examples, cells, rng, span(progress, 0.02, 0.5))

        sensor, head = (before.sensor, before.net) if before else (localisation.sensor(crops, rng), None)
        attention = localisation.pretrained_head().attention(sampler.levels, sensor)
        attention, suppression = replace(attention, nested=_are_nested(examples)), _suppression(examples)
        inputs = parallel.map(attention.inputs, [crop.tokens for crop in crops])
        net = localisation.train_box_head(crops, inputs, head, rng, span(progress, 0.5, 0.72))
        attention, look = replace(attention, net=net), None

        if photos := [example for example in examples if example.kind == "photo" and example.labels]:
            earlier, part = start.second_look if start else None, span(progress, 0.72, 0.88)
            look = second_look.learn(photos, labels, sampler.policy.mirror, earlier, rng, part)

        progress(0.88, "fitting the classifier")
        if mostly_whole:
            seen = classification.of_wholes(examples, sampler, rng, span(progress, 0.88, 0.95))
        else:
            seen = classification.of_crops(attention, crops, inputs, len(labels), rng)
        mining = span(progress, 0.95, 1)
        negatives = hard_negatives.candidates(examples, attention, seen.memory, MAX_MINED_PHOTOS, rng, mining)
        classifier = kernel.learn(
            seen.beliefs, seen.label_ids, len(labels), rng, COMPONENTS, negatives=negatives
        )
        calibration = ONE_SHOT_CALIBRATION if _is_one_shot(examples) else CALIBRATION
        calibration = Calibration() if mostly_whole else calibration
        detector = Detector(
            labels, attention, seen.memory, classifier, THRESHOLD, calibration, suppression, look
        )
        return detr_trial.proposing(detector, detr_trial.proposed_labels(start))

    def selected(
        self, folds: Sequence[tuple[Detector, Sequence[Example]]], features: FeatureCache, progress: Progress
    ) -> list[Detector]:
        held = [(detector, each) for detector, examples in folds for each in examples if each.kind == "photo"]
        labels = detr_trial.winners(held, features, progress)
        return [detr_trial.proposing(detector, labels) for detector, _ in folds]


def _budget(examples: Sequence[Example], labels: int) -> float:
    """How many cells DINOv2 looks at in all: a few objects or photos need few, and many labels need many."""
    most = min(max(USUAL_CELLS, CELLS_PER_LABEL * labels), MAX_CELLS)
    if any(example.is_crop for example in examples):
        return min(CROPS_FACTOR * most, MAX_CELLS)
    objects = sum(len(example.labels) for example in examples)
    return min(MIN_CELLS + min(CELLS_PER_OBJECT * objects, CELLS_PER_PHOTO * len(examples)), most)


def _crops(
    sampler: CropSampler, examples: Sequence[Example], cells: float, rng: Generator, progress: Progress
) -> list[Crop]:
    photos = [example for example in examples if example.kind == "photo"]
    singles = [example for example in examples if example.kind != "photo"]
    if not singles:
        return sampler.of_photos(photos, cells, rng, progress)
    fraction = 0.5 if any(photo.labels for photo in photos) else NEGATIVES_FRACTION * bool(photos)
    crops = sampler.of_photos(photos, fraction * cells, rng, span(progress, 0, fraction)) if photos else []
    rest = span(progress, fraction, 1)
    return crops + scenes.of_singles(sampler, singles, (1 - fraction) * cells, rng, rest)


def _suppression(examples: Sequence[Example]) -> Nms:
    """If the examples' boxes lie inside each other at all, attention's soft-NMS alone judges such boxes."""
    suppression = Nms.for_examples(examples)
    return replace(suppression, inside=1) if suppression.inside > Nms.inside else suppression


def _is_one_shot(examples: Sequence[Example]) -> bool:
    return median_low(Counter(label for each in examples for label in set(each.labels)).values()) == 1


def _are_nested(examples: Sequence[Example]) -> bool:
    is_inner = np.concatenate([boxes.nesting(example.xyxy[:MAX_COMPARED]).any(1) for example in examples])
    return bool(is_inner.mean() >= MIN_NESTED)
