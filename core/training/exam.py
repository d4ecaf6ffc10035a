"""Held-out examples as questions for a detector. Cut-outs are looked for in clutter, as in use."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice, zip_longest

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, cores, evaluation, examples
from foveate.core.arrays import Indices
from foveate.core.detections import Detections
from foveate.core.evaluation import Evaluation, Mistake
from foveate.core.examples import Example
from foveate.core.synthesis import clutter, collage
from foveate.core.synthesis.sprites import Sprite
from foveate.core.synthesis.strangers import NO_LABEL, strangers

SIDE = 512
# With fewer labels than this, strangers fill the scene: most things in the world are none of a user's labels.
OBJECTS_A_SCENE = 8
SMALLEST, LARGEST = 72, 192
FEWEST_SCENES, MOST_SCENES = 24, 56
SCENES_A_LABEL = 2  # raises MOST_SCENES when there are many labels
EMPTY_EVERY = 8
MAX_DECKS = FEWEST_SCENES - FEWEST_SCENES // EMPTY_EVERY  # so that every deck gets a scene


@dataclass(frozen=True, eq=False)
class Question:
    """Questions of different `group`s are independent. `cutouts` are what a composed scene's boxes show."""

    example: Example
    group: int
    cutouts: Sequence[Example] | None = None


def questions(held: Sequence[Example], groups: Indices, rng: Generator) -> list[Question]:
    """A question for each photo or whole image, and scenes of the cut-outs. `groups` numbers `held`."""
    asked = []
    cutouts: dict[int, list[Example]] = defaultdict(list)
    for i in rng.permutation(len(held)):
        if held[i].kind == "cutout":
            cutouts[int(groups[i])].append(held[i])
        else:
            asked.append(Question(held[i], int(groups[i])))
    return asked + _scenes(cutouts, rng) if cutouts else asked


def marks(
    held: Sequence[Example],
    groups: Indices,
    asked: Sequence[Question],
    found: Sequence[Detections],
    thresholds: float | Sequence[float],
    labels: tuple[str, ...],
) -> Evaluation:
    """The evaluation, told in the user's own examples: pasting one many times does not make it many."""
    is_cutout = np.array([example.kind == "cutout" for example in held], bool)
    distinct = len(np.unique(groups[is_cutout])) + sum(len(e.labels) for e in held if e.kind != "cutout")
    repeats = max(sum(len(question.example.labels) for question in asked) / max(distinct, 1), 1)
    scenes, scene_groups = [q.example for q in asked], np.array([q.group for q in asked], np.int64)
    scores = evaluation.evaluate(scenes, found, thresholds, scene_groups, repeats)
    own = unanswered(held, groups, labels)
    by_id = {question.example.id: question for question in asked}
    traced = filter(None, (_traced(mistake, by_id[mistake.example]) for mistake in scores.mistakes))
    mistakes = {(mistake.example, mistake.box): mistake for mistake in reversed(list(traced))}
    worst_first = tuple(reversed(mistakes.values()))
    return replace(scores, images=own.images, conclusive=own.conclusive, note=own.note, mistakes=worst_first)


def unanswered(held: Sequence[Example], groups: Indices, labels: tuple[str, ...]) -> Evaluation:
    """The evaluation of no detections at all, which still says whether the examples are enough to tell."""
    nothing = Detections(boxes.as_boxes([]), np.zeros(0, np.float32), np.zeros(0, np.int64), labels)
    return evaluation.evaluate(held, [nothing] * len(held), 1, groups)


def _scenes(cutouts: Mapping[int, Sequence[Example]], rng: Generator) -> list[Question]:
    """The groups are dealt into decks. A scene draws on one deck, so scenes of two decks share nothing."""
    labels = len({cutout.labels for group in cutouts.values() for cutout in group})
    count = min(
        max(sum(map(len, cutouts.values())), FEWEST_SCENES), max(MOST_SCENES, SCENES_A_LABEL * labels)
    )
    strange, numbers = max(0, OBJECTS_A_SCENE - labels), list(cutouts)
    deck_count = min(len(numbers), MAX_DECKS)
    dealt = [[cutouts[number] for number in numbers[deck::deck_count]] for deck in range(deck_count)]
    decks = [cycle(filter(None, chain(*zip_longest(*deck)))) for deck in dealt]  # its groups take turns
    hands = []
    for n in range(count):
        deck, is_empty = (n - n // EMPTY_EVERY) % deck_count, (n + 1) % EMPTY_EVERY == 0
        hands.append((numbers[deck], list(islice(decks[deck], 0 if is_empty else OBJECTS_A_SCENE - strange))))
    with cores.parallel() as each:
        draws = zip(hands, rng.spawn(count), strict=True)
        return list(each(lambda draw: _composed(*draw[0], strange, draw[1]), draws))


def _composed(group: int, hand: Sequence[Example], strange: int, rng: Generator) -> Question:
    sprites = [Sprite.of(cutout, i) for i, cutout in enumerate(hand)] + list(
        islice(strangers(rng, held_out=True), strange)
    )
    sides = np.sort(np.exp(rng.uniform(np.log(SMALLEST), np.log(LARGEST), len(sprites))))[::-1]
    objects = zip([sprites[i] for i in rng.permutation(len(sprites))], sides, strict=True)
    made = collage.compose(clutter.background(clutter.held_out_photos(), SIDE, rng), objects, False, rng)
    own = [i for i, sprite in enumerate(made.sprites) if sprite.label_id != NO_LABEL]
    shown = [hand[made.sprites[i].label_id] for i in own]
    xyxy = boxes.clip(made.xyxy[own], SIDE, SIDE)
    scene = examples.in_memory(made.rgb, xyxy, [cutout.labels[0] for cutout in shown])
    return Question(scene, group, shown)


def _traced(mistake: Mistake, question: Question) -> Mistake | None:
    """A mistake in a composed scene as one about its cut-out. A false alarm there has no example to show."""
    if question.cutouts is None:
        return mistake
    if mistake.actual is None:
        return None
    cutout = question.cutouts[int(boxes.iou(boxes.as_boxes(mistake.box), question.example.xyxy).argmax())]
    return replace(mistake, example=cutout.id, name=cutout.name, box=(0, 0, *cutout.size))
