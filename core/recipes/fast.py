"""The `fast` preset: learned attention, whitened HTMs and a kernel classifier, taught on composed scenes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from foveate.core import model_file
from foveate.core.attention.learned import LearnedAttention
from foveate.core.attention.pyramid import Pyramid
from foveate.core.calibration import Calibration
from foveate.core.classifiers import kernel
from foveate.core.datasets.studio import Studio
from foveate.core.detector import Detector
from foveate.core.examples import Example
from foveate.core.htm import whitened
from foveate.core.htm.figure_memory import FigureMemory
from foveate.core.htm.view_memory import ViewMemory
from foveate.core.htm.whitened import Plan
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes import finding
from foveate.core.recipes.finding import Effort, Finder
from foveate.core.recipes.naming import GROUND, Onlooker
from foveate.core.recipes.protocol import Notes
from foveate.core.suppression import Suppression

PRIMER = "encoders/primer.safetensors"
PLANS = Plan("edge", 6, 56, 24), Plan("texture", 4, 16, 8), Plan("colour", 4, 32, 16)
# Whole images are few to a request, so their networks can be larger.
VIEW_PLANS = Plan("edge", 6, 96, 40), Plan("texture", 4, 32, 16), Plan("colour", 4, 96, 40)

FROM_NOTHING = Effort(glance_steps=1200, fixation_steps=900, rate=0.06, recolour=0.5)
ON_CUTOUTS = Effort(glance_steps=400, fixation_steps=350, rate=0.02, recolour=0.3)
ON_PHOTOS = Effort(glance_steps=450, fixation_steps=200, rate=0.03, recolour=0)
ON_MORE_PHOTOS = Effort(glance_steps=150, fixation_steps=60, rate=0.012, recolour=0)
SCENES = 600
VIEWS, LEAST_VIEWS, MOST_VIEWS = 5, 1500, 30_000  # of each cut-out or whole image, and in all
FULL_EFFORT_OBJECTS = 200  # fewer objects are learned in fewer steps
LEAST_EFFORT = 0.3


@cache
def primer() -> Finder:
    """The shipped finder. It has seen thousands of shapes, so a few seconds adapt it to a user's objects."""
    return model_file.parse((files("foveate.models") / PRIMER).read_bytes(), Finder)


@dataclass(frozen=True)
class FastRecipe:
    """With `plans`, new HTMs of those plans and their finder are learned from the examples alone."""

    plans: tuple[Plan, ...] | None = None
    most_folds: ClassVar[int] = 2

    def learn(
        self,
        examples: Sequence[Example],
        labels: tuple[str, ...],
        rng: Generator,
        progress: Progress = silent,
        start: Detector | None = None,
        notes: Notes | None = None,
    ) -> Detector:
        progress(0, "composing scenes")
        pyramid = Pyramid.for_examples(examples)
        studio = Studio.of(examples, labels, pyramid, rng)
        wholes = [(e, labels.index(e.labels[0])) for e in examples if e.kind == "window"]
        objects = sum(len(example.labels) for example in examples)
        mostly_whole = 2 * len(wholes) > objects
        share = float(np.clip(np.sqrt(objects / FULL_EFFORT_OBJECTS), LEAST_EFFORT, 1))

        before = _finder_of(start)
        adapts = before is None or studio.photo_share > 0
        scenes = studio.scenes(round(SCENES * share), rng) if adapts else []
        finder, split = before or self.plans or primer(), 0.6 if adapts else 0.1
        if adapts or not isinstance(finder, Finder):
            if not isinstance(finder, Finder):
                effort = FROM_NOTHING
            else:
                effort = (ON_MORE_PHOTOS if before else ON_PHOTOS) if studio.photo_share else ON_CUTOUTS
            effort = effort.times(LEAST_EFFORT if mostly_whole else share)
            finder = finding.learn(finder, scenes, effort, studio.mirror, rng, span(progress, 0.1, split))

        attention = LearnedAttention(finder.networks, finder.glance, pyramid)
        memory: FigureMemory | ViewMemory = FigureMemory(finder.networks, finder.fixation)
        if mostly_whole:
            memory = _view_memory([example for example, _ in wholes], rng)
        key = hashlib.sha256(model_file.dump(attention) + model_file.dump(memory)).hexdigest()[:16]
        onlooker, naming = Onlooker(attention, memory, key), span(progress, split, 0.9)
        views = int(np.clip(VIEWS * objects, LEAST_VIEWS, MOST_VIEWS))
        pasted = LEAST_VIEWS // 2 if mostly_whole else views
        glimpses = onlooker.of_sprites(
            studio, pasted, {} if notes is None else notes, rng, span(naming, 0, 0.6)
        )
        glimpses += onlooker.of_scenes(scenes if studio.photo_share else [], rng, span(naming, 0.6, 0.8))
        each_whole = max(2, views // objects)
        glimpses += onlooker.of_wholes(wholes, each_whole, studio.mirror, rng, span(naming, 0.8, 1))

        progress(0.9, "fitting the classifier")
        label_ids = np.array([len(labels) if g.label_id == GROUND else g.label_id for g in glimpses])
        classifier = kernel.learn(
            np.array([g.beliefs for g in glimpses], np.float32), label_ids, len(labels), rng
        )
        return Detector(
            labels, attention, memory, classifier, 0.5, Calibration(), Suppression.for_examples(examples)
        )


def _finder_of(detector: Detector | None) -> Finder | None:
    if (
        detector
        and isinstance(detector.attention, LearnedAttention)
        and isinstance(detector.memory, FigureMemory)
    ):
        return Finder(detector.attention.networks, detector.attention.net, detector.memory.net)
    return None


def _view_memory(wholes: Sequence[Example], rng: Generator) -> ViewMemory:
    from foveate.core import images

    chosen = [wholes[i] for i in rng.permutation(len(wholes))[:100]]
    sample = [images.resize(e.picture(lambda *size: 128 / min(size)).rgb, (128, 128)) for e in chosen]
    return ViewMemory(whitened.learn(VIEW_PLANS, np.array(sample), rng))
