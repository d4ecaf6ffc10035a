"""The `fast` recipe: a pretrained localizer, whitened HTMs and a kernel classifier, on synthetic scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator

from foveate.core import model_file, sampling
from foveate.core.classifiers import kernel
from foveate.core.detections import NO_LABEL
from foveate.core.detector import Detector
from foveate.core.examples import Example
from foveate.core.fast import global_memory, whitened
from foveate.core.fast.foreground_memory import ForegroundMemory
from foveate.core.fast.global_memory import GlobalMemory
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.fast.pyramid import Pyramid
from foveate.core.fast.whitened import Plan
from foveate.core.imaging import images
from foveate.core.postprocess.calibration import Calibration
from foveate.core.postprocess.nms import Nms
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes import hard_negatives
from foveate.core.recipes.fast import localisation
from foveate.core.recipes.fast.feature_sampler import FeatureSampler
from foveate.core.recipes.fast.localisation import Localizer, Schedule
from foveate.core.recipes.fast.scene_sampler import SceneSampler
from foveate.core.recipes.fast.scenes import Scene
from foveate.core.recipes.feature_cache import FeatureCache

LOCALIZER_FILE = "encoders/localizer.safetensors"
PLANS = Plan("edge", 6, 56, 24), Plan("texture", 4, 16, 8), Plan("colour", 4, 32, 16)
# Whole images come one to a request, so their networks can be larger.
GLOBAL_PLANS = Plan("edge", 6, 96, 40), Plan("texture", 4, 32, 16), Plan("colour", 4, 96, 40)
GLOBAL_CODEBOOK_IMAGES = 100

FROM_NOTHING = Schedule(proposal_steps=1000, refinement_steps=600, rate=0.04)
ON_CUTOUTS = Schedule(proposal_steps=1000, refinement_steps=480, rate=0.01)
ON_PHOTOS = Schedule(proposal_steps=450, refinement_steps=200, rate=0.02)
ON_MORE_PHOTOS = Schedule(proposal_steps=150, refinement_steps=60, rate=0.008)
SCENES, EMPTY_SCENES, DISTRACTOR_SCENES = 800, 160, 300
# Fewer objects than these are learned in fewer scenes and steps. Photos teach the background too.
CUTOUTS, PHOTO_OBJECTS, MIN_SCHEDULE = 600, 60, 0.3
ABRIDGED = 0.25
VIEWS, MIN_VIEWS, MAX_VIEWS = 8, 1500, 30_000  # of each cut-out or whole image, and in all
MAX_MINED_PHOTOS = 2000  # without objects; searching one takes milliseconds
COMPONENTS, MAX_LANDMARKS = 160, 2560
# Until held-out examples say otherwise. With calibrated confidences, F1 peaks at half its own value.
THRESHOLD = 0.35


@cache
def pretrained_localizer() -> Localizer:
    """The shipped class-agnostic localizer, which finds most objects with no further training."""
    return model_file.parse((files("foveate.models") / LOCALIZER_FILE).read_bytes(), Localizer)


@dataclass(frozen=True)
class FastRecipe:
    """With `plans`, new HTMs and heads are trained on the examples alone, with nothing pretrained.

    `effort` bounds the scenes and steps, as a fraction of the full schedule.
    """

    plans: tuple[Plan, ...] | None = None
    effort: float = 1
    max_folds: ClassVar[int] = 2

    def abridged(self, examples: Sequence[Example]) -> Self:
        has_boxes = any(example.kind == "photo" and example.labels for example in examples)
        return replace(self, effort=ABRIDGED) if has_boxes else self

    def learn(
        self,
        examples: Sequence[Example],
        labels: tuple[str, ...],
        rng: Generator,
        progress: Progress = silent,
        start: Detector | None = None,
        features: FeatureCache | None = None,
    ) -> Detector:
        progress(0, "composing scenes")
        pyramid = Pyramid.for_examples(examples)
        sampler = SceneSampler.of(examples, labels, pyramid, rng)
        objects = sum(len(example.labels) for example in examples)
        wholes = [example for example in examples if example.kind == "window"]
        mostly_whole = 2 * len(wholes) > objects
        full_schedule = PHOTO_OBJECTS if sampler.photo_fraction else CUTOUTS
        fraction = MIN_SCHEDULE if mostly_whole else float(np.clip(objects / full_schedule, MIN_SCHEDULE, 1))
        fraction = min(fraction, self.effort)

        localizer, scenes = self._localizer(sampler, labels, fraction, start, rng, span(progress, 0.05, 0.55))
        attention = localizer.attention(pyramid)
        memory: ForegroundMemory | GlobalMemory = localizer.memory()
        if mostly_whole:
            before = start and start.memory
            memory = before if isinstance(before, GlobalMemory) else _global_memory(wholes, rng)

        rois = FeatureSampler(attention, memory, sampler)
        part, mining = span(progress, 0.55 if scenes else 0.05, 0.85), span(progress, 0.85, 0.9)
        views = int(np.clip(VIEWS * objects, MIN_VIEWS, MAX_VIEWS))
        pasted = MIN_VIEWS // 2 if mostly_whole else views
        if sampler.photo_fraction:  # the localizer changes with every run, so nothing can be used again
            cached, features = rois, FeatureCache()
        else:  # the user's backgrounds change from fold to fold, so they have scenes of their own
            cached = replace(rois, sampler=replace(sampler, own_backgrounds=()))
            features = features or FeatureCache()
            scenes = replace(sampler, backgrounds=()).scenes(len(sampler.own_backgrounds), rng)
        # The more labels there are, the better each shows what the others are not.
        empty, with_distractors = (
            int(n * self.effort) for n in (EMPTY_SCENES, DISTRACTOR_SCENES / len(labels))
        )
        roi_samples = [
            *cached.of_sprites(pasted, features, rng, span(part, 0, 0.6)),
            *cached.of_negatives(empty, with_distractors, features, rng, span(part, 0.6, 0.7)),
            *rois.of_scenes(scenes, rng, span(part, 0.7, 0.85)),
            *rois.of_wholes(wholes, labels, max(2, views // objects), rng, span(part, 0.85, 1)),
        ]
        negatives = hard_negatives.candidates(examples, attention, memory, MAX_MINED_PHOTOS, rng, mining)
        progress(0.9, "fitting the classifier")
        beliefs = np.array([roi.beliefs for roi in roi_samples], np.float32)
        label_ids = np.array([roi.label_id for roi in roi_samples])
        label_ids[label_ids == NO_LABEL] = len(labels)
        classifier = kernel.learn(beliefs, label_ids, len(labels), rng, COMPONENTS, MAX_LANDMARKS, negatives)
        suppression = Nms.for_examples(examples)
        return Detector(labels, attention, memory, classifier, THRESHOLD, Calibration(), suppression)

    def _localizer(
        self,
        sampler: SceneSampler,
        labels: Sequence[str],
        fraction: float,
        start: Detector | None,
        rng: Generator,
        progress: Progress,
    ) -> tuple[Localizer, list[Scene]]:
        """A localizer for the examples, and the scenes that it was fine-tuned on, if any.

        Most cut-outs need no fine-tuning, which on a few objects would only narrow it. In photos it must also
        learn which things are not objects, which a correction changes.
        """
        before = _localizer_of(start)
        if not sampler.photo_fraction and (before or not self.plans):
            kept, known = before or pretrained_localizer(), start.labels if start else ()
            new = [kind for kind in sampler.sprites if labels[kind[0].label_id] not in known]
            if not (missed := localisation.missed(kept, new, sampler.mirror, rng)):
                return kept, []
            # About half of the objects in its batches are of those kinds.
            more = missed * (len(sampler.sprites) // len(missed) - 1)
            sampler = replace(sampler, sprites=[*sampler.sprites, *more])
        scenes = sampler.scenes(round(SCENES * fraction), rng)
        if before:
            localizer, schedule = before, ON_MORE_PHOTOS if sampler.photo_fraction else ON_CUTOUTS
        elif self.plans:
            localizer, schedule = Localizer.untrained(self.plans, scenes, rng), FROM_NOTHING
        else:
            localizer, schedule = pretrained_localizer(), ON_PHOTOS if sampler.photo_fraction else ON_CUTOUTS
        trained = localisation.learn(
            localizer, scenes, schedule.times(fraction), sampler.mirror, rng, progress
        )
        return trained, scenes


def _localizer_of(detector: Detector | None) -> Localizer | None:
    if not (detector and isinstance(attention := detector.attention, LearnedAttention)):
        return None
    memory = detector.memory
    head = memory.net if isinstance(memory, ForegroundMemory) else pretrained_localizer().refinement_head
    return Localizer(attention.networks, attention.net, head)


def _global_memory(wholes: Sequence[Example], rng: Generator) -> GlobalMemory:
    side = global_memory.SIDE
    chosen = sampling.shuffled(wholes, rng)[:GLOBAL_CODEBOOK_IMAGES]
    sample = [
        images.resize(each.picture(lambda *size: side / min(size)).rgb, (side, side)) for each in chosen
    ]
    return GlobalMemory(whitened.learn(GLOBAL_PLANS, np.array(sample), rng))
