"""The `fast` preset: learned attention, whitened HTMs and a kernel classifier, taught on composed scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from foveate.core import model_file
from foveate.core.classifiers import kernel
from foveate.core.detector import Detector
from foveate.core.examples import Example
from foveate.core.fast import view_memory, whitened
from foveate.core.fast.figure_memory import FigureMemory
from foveate.core.fast.learned import LearnedAttention
from foveate.core.fast.pyramid import Pyramid
from foveate.core.fast.view_memory import ViewMemory
from foveate.core.fast.whitened import Plan
from foveate.core.imaging import images
from foveate.core.postprocess.calibration import Calibration
from foveate.core.postprocess.suppression import Suppression
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes import hard_negatives
from foveate.core.recipes.fast import finding
from foveate.core.recipes.fast.finding import Effort, Finder
from foveate.core.recipes.fast.naming import Onlooker
from foveate.core.recipes.fast.scenes import Scene
from foveate.core.recipes.fast.studio import Studio
from foveate.core.recipes.feature_cache import FeatureCache
from foveate.core.synthesis.strangers import NO_LABEL

PRIMER = "encoders/primer.safetensors"
PLANS = Plan("edge", 6, 56, 24), Plan("texture", 4, 16, 8), Plan("colour", 4, 32, 16)
# Whole images come one to a request, so their networks can be larger.
VIEW_PLANS = Plan("edge", 6, 96, 40), Plan("texture", 4, 32, 16), Plan("colour", 4, 96, 40)
VIEW_CODEBOOK_IMAGES = 100

FROM_NOTHING = Effort(glance_steps=1000, fixation_steps=600, rate=0.04)
ON_CUTOUTS = Effort(glance_steps=1000, fixation_steps=480, rate=0.01)
ON_PHOTOS = Effort(glance_steps=450, fixation_steps=200, rate=0.02)
ON_MORE_PHOTOS = Effort(glance_steps=150, fixation_steps=60, rate=0.008)
SCENES, EMPTY_SCENES, STRANGE_SCENES = 800, 160, 300
# Fewer objects than these are learned in fewer scenes and steps. In photos the ground must be learned too.
CUTOUTS, PHOTO_OBJECTS, LEAST_EFFORT = 600, 60, 0.3
VIEWS, FEWEST_VIEWS, MOST_VIEWS = 8, 1500, 30_000  # of each cut-out or whole image, and in all
MAX_MINED_PHOTOS = 2000  # without objects; searching one takes milliseconds
COMPONENTS, MOST_ANCHORS = 160, 2560
# Until held-out examples say otherwise. With calibrated confidences, F1 peaks at half its own value.
THRESHOLD = 0.35


@cache
def primer() -> Finder:
    """The shipped finder. It has seen thousands of shapes, and finds most objects without a lesson."""
    return model_file.parse((files("foveate.models") / PRIMER).read_bytes(), Finder)


@dataclass(frozen=True)
class FastRecipe:
    """With `plans`, new HTMs and their finder are learned from the examples alone, without the primer."""

    plans: tuple[Plan, ...] | None = None
    most_folds: ClassVar[int] = 2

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
        studio = Studio.of(examples, labels, pyramid, rng)
        objects = sum(len(example.labels) for example in examples)
        wholes = [example for example in examples if example.kind == "window"]
        mostly_whole = 2 * len(wholes) > objects
        full_effort = PHOTO_OBJECTS if studio.photo_share else CUTOUTS
        share = LEAST_EFFORT if mostly_whole else float(np.clip(objects / full_effort, LEAST_EFFORT, 1))

        finder, scenes = self._finder(studio, labels, share, start, rng, span(progress, 0.05, 0.55))
        attention = LearnedAttention(finder.networks, finder.glance, pyramid)
        memory: FigureMemory | ViewMemory = FigureMemory(finder.networks, finder.fixation)
        if mostly_whole:
            before = start and start.memory
            memory = before if isinstance(before, ViewMemory) else _view_memory(wholes, rng)

        onlooker, naming = Onlooker(attention, memory, studio), span(progress, 0.55 if scenes else 0.05, 0.85)
        views = int(np.clip(VIEWS * objects, FEWEST_VIEWS, MOST_VIEWS))
        pasted = FEWEST_VIEWS // 2 if mostly_whole else views
        if studio.photo_share:  # the finder changes with every run, so nothing that it saw can be used again
            cached, features = onlooker, FeatureCache()
        else:  # the user's backgrounds change from fold to fold, so they have scenes of their own
            cached = replace(onlooker, studio=replace(studio, own_backgrounds=()))
            features = features or FeatureCache()
            scenes = replace(studio, backgrounds=()).scenes(len(studio.own_backgrounds), rng)
        # The more labels there are, the better each shows what the others are not.
        strange = STRANGE_SCENES // len(labels)
        glimpses = [
            *cached.of_sprites(pasted, features, rng, span(naming, 0, 0.6)),
            *cached.of_negatives(EMPTY_SCENES, strange, features, rng, span(naming, 0.6, 0.7)),
            *onlooker.of_scenes(scenes, rng, span(naming, 0.7, 0.85)),
            *onlooker.of_wholes(wholes, labels, max(2, views // objects), rng, span(naming, 0.85, 1)),
        ]
        negatives = hard_negatives.candidates(
            examples, attention, memory, MAX_MINED_PHOTOS, rng, span(progress, 0.85, 0.9)
        )
        progress(0.9, "fitting the classifier")
        beliefs = np.array([glimpse.beliefs for glimpse in glimpses], np.float32)
        label_ids = np.array(
            [len(labels) if each.label_id == NO_LABEL else each.label_id for each in glimpses]
        )
        classifier = kernel.learn(beliefs, label_ids, len(labels), rng, COMPONENTS, MOST_ANCHORS, negatives)
        suppression = Suppression.for_examples(examples)
        return Detector(labels, attention, memory, classifier, THRESHOLD, Calibration(), suppression)

    def _finder(
        self,
        studio: Studio,
        labels: Sequence[str],
        share: float,
        start: Detector | None,
        rng: Generator,
        progress: Progress,
    ) -> tuple[Finder, list[Scene]]:
        """A finder for the studio's objects, and the scenes that it had to learn from, if any.

        A finder knows no labels, so most cut-outs need no new one, and lessons on a few objects would only
        narrow it. In photos it must also learn which things are not objects, which a correction changes.
        """
        before = _finder_of(start)
        if not studio.photo_share and (before or not self.plans):
            kept, known = before or primer(), start.labels if start else ()
            new = [kind for kind in studio.sprites if labels[kind[0].label_id] not in known]
            if not (missed := finding.missed(kept, new, studio.mirror, rng)):
                return kept, []
            # About half of the objects in its lessons are of those kinds.
            more = missed * (len(studio.sprites) // len(missed) - 1)
            studio = replace(studio, sprites=[*studio.sprites, *more])
        scenes = studio.scenes(round(SCENES * share), rng)
        if before:
            finder, effort = before, ON_MORE_PHOTOS if studio.photo_share else ON_CUTOUTS
        elif self.plans:
            finder, effort = Finder.untaught(self.plans, scenes, rng), FROM_NOTHING
        else:
            finder, effort = primer(), ON_PHOTOS if studio.photo_share else ON_CUTOUTS
        return finding.learn(finder, scenes, effort.times(share), studio.mirror, rng, progress), scenes


def _finder_of(detector: Detector | None) -> Finder | None:
    if not (detector and isinstance(attention := detector.attention, LearnedAttention)):
        return None
    outliner = detector.memory.net if isinstance(detector.memory, FigureMemory) else primer().fixation
    return Finder(attention.networks, attention.net, outliner)


def _view_memory(wholes: Sequence[Example], rng: Generator) -> ViewMemory:
    side = view_memory.SIDE
    chosen = [wholes[i] for i in rng.permutation(len(wholes))[:VIEW_CODEBOOK_IMAGES]]
    sample = [
        images.resize(each.picture(lambda *size: side / min(size)).rgb, (side, side)) for each in chosen
    ]
    return ViewMemory(whitened.learn(VIEW_PLANS, np.array(sample), rng))
