"""Validation scenes, and scoring on them. Held-out cut-outs are pasted into clutter, as in use."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, evaluation, examples, parallel, sampling
from foveate.core.arrays import Indices
from foveate.core.detections import NO_LABEL, Detections
from foveate.core.evaluation import Evaluation, Mistake
from foveate.core.examples import Example
from foveate.core.synthesis import clutter, copy_paste
from foveate.core.synthesis.distractors import distractors
from foveate.core.synthesis.sprites import Sprite

SIDE = 512
# With fewer labels than this, distractors fill the scene: most things have none of a user's labels.
OBJECTS_PER_SCENE = 8
MIN_SIZE, MAX_SIZE = 72, 192
MIN_SCENES, MAX_SCENES = 24, 56
SCENES_PER_LABEL = 2  # raises MOST_SCENES when there are many labels
EMPTY_EVERY = 8
MAX_DECKS = MIN_SCENES - MIN_SCENES // EMPTY_EVERY  # so that every deck gets a scene


@dataclass(frozen=True, eq=False)
class ValidationScene:
    """Scenes of different `group`s are independent. `cutouts` are what a composed scene's boxes show."""

    example: Example
    group: int
    cutouts: Sequence[Example] | None = None


def scenes_for(held: Sequence[Example], groups: Indices, rng: Generator) -> list[ValidationScene]:
    """A scene for each photo or whole image, and composed ones for the cut-outs. `groups` numbers `held`."""
    scenes = []
    cutouts: dict[int, list[Example]] = defaultdict(list)
    for i in sampling.shuffled(range(len(held)), rng):
        if held[i].kind == "cutout":
            cutouts[int(groups[i])].append(held[i])
        else:
            scenes.append(ValidationScene(held[i], int(groups[i])))
    return scenes + _scenes(cutouts, rng) if cutouts else scenes


def score(
    held: Sequence[Example],
    groups: Indices,
    scenes: Sequence[ValidationScene],
    found: Sequence[Detections],
    thresholds: float | Sequence[float],
    labels: tuple[str, ...],
) -> Evaluation:
    """Evaluate, counting in the user's own examples: pasting one often does not make it many."""
    is_cutout = np.array([example.kind == "cutout" for example in held], bool)
    distinct = len(np.unique(groups[is_cutout])) + sum(len(e.labels) for e in held if e.kind != "cutout")
    repeats = max(sum(len(scene.example.labels) for scene in scenes) / max(distinct, 1), 1)
    images, scene_groups = [q.example for q in scenes], np.array([q.group for q in scenes], np.int64)
    scores = evaluation.evaluate(images, found, thresholds, scene_groups, repeats)
    own = baseline(held, groups, labels)
    by_id = {scene.example.id: scene for scene in scenes}
    traced = filter(None, (_traced(mistake, by_id[mistake.example]) for mistake in scores.mistakes))
    mistakes = {(mistake.example, mistake.box): mistake for mistake in reversed(list(traced))}
    worst_first = tuple(reversed(mistakes.values()))
    return replace(scores, images=own.images, conclusive=own.conclusive, note=own.note, mistakes=worst_first)


def baseline(held: Sequence[Example], groups: Indices, labels: tuple[str, ...]) -> Evaluation:
    """The evaluation of no detections at all, which still says whether the examples are enough to tell."""
    nothing = replace(Detections.windows([]), names=labels)
    return evaluation.evaluate(held, [nothing] * len(held), 1, groups)


def _scenes(cutouts: Mapping[int, Sequence[Example]], rng: Generator) -> list[ValidationScene]:
    """The groups are dealt into decks. A scene draws on one deck, so scenes of two decks share nothing."""
    labels = len({cutout.labels for group in cutouts.values() for cutout in group})
    count = min(max(sum(map(len, cutouts.values())), MIN_SCENES), max(MAX_SCENES, SCENES_PER_LABEL * labels))
    distractor_count, numbers = max(0, OBJECTS_PER_SCENE - labels), list(cutouts)
    deck_count = min(len(numbers), MAX_DECKS)
    dealt = [[cutouts[number] for number in numbers[deck::deck_count]] for deck in range(deck_count)]
    decks = [cycle(sampling.round_robin(deck)) for deck in dealt]
    hands = []
    for n in range(count):
        deck, is_empty = (n - n // EMPTY_EVERY) % deck_count, (n + 1) % EMPTY_EVERY == 0
        size = 0 if is_empty else OBJECTS_PER_SCENE - distractor_count
        hands.append((numbers[deck], list(islice(decks[deck], size))))
    return parallel.map_seeded(lambda hand, rng: _composed(*hand, distractor_count, rng), hands, rng)


def _composed(group: int, hand: Sequence[Example], distractor_count: int, rng: Generator) -> ValidationScene:
    sprites = [Sprite.of(cutout, i) for i, cutout in enumerate(hand)]
    sprites += islice(distractors(rng, held_out=True), distractor_count)
    sides = np.sort(np.exp(rng.uniform(np.log(MIN_SIZE), np.log(MAX_SIZE), len(sprites))))[::-1]
    objects = zip(sampling.shuffled(sprites, rng), sides, strict=True)
    made = copy_paste.compose(clutter.background(clutter.held_out_photos(), SIDE, rng), objects, False, rng)
    own = [i for i, sprite in enumerate(made.sprites) if sprite.label_id != NO_LABEL]
    shown = [hand[made.sprites[i].label_id] for i in own]
    xyxy = boxes.clip(made.xyxy[own], SIDE, SIDE)
    composed = examples.in_memory(made.rgb, xyxy, [cutout.labels[0] for cutout in shown])
    return ValidationScene(composed, group, shown)


def _traced(mistake: Mistake, scene: ValidationScene) -> Mistake | None:
    """Trace a mistake in a composed scene back to its cut-out. A false alarm there has no example to show."""
    if scene.cutouts is None:
        return mistake
    if mistake.actual is None:
        return None
    cutout = scene.cutouts[int(boxes.iou(boxes.as_boxes(mistake.box), scene.example.xyxy).argmax())]
    return replace(mistake, example=cutout.id, name=cutout.name, box=(0, 0, *cutout.size))
