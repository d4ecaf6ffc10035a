"""Held-out examples as questions for a detector. Cut-outs are looked for in clutter, as in use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, cores, evaluation, examples
from foveate.core.boxes import Detections
from foveate.core.datasets import clutter, collage
from foveate.core.datasets.sprites import Sprite
from foveate.core.datasets.strangers import NO_LABEL, strangers
from foveate.core.evaluation import Evaluation, Mistake
from foveate.core.examples import Example

SIDE = 512
# With fewer labels than this, strangers fill the scene: most things in the world are none of a user's labels.
OBJECTS_A_SCENE = 8
SMALLEST, LARGEST = 72, 192
FEWEST_SCENES, MOST_SCENES = 24, 56
SCENES_A_LABEL = 2  # raises MOST_SCENES when there are many labels
EMPTY_EVERY = 8


@dataclass(frozen=True, eq=False)
class Question:
    """`cutouts` are the examples that a composed scene's boxes show."""

    example: Example
    cutouts: Sequence[Example] | None = None


def questions(held: Sequence[Example], rng: Generator) -> list[Question]:
    asked = [Question(example) for example in held if example.kind != "cutout"]
    cutouts = [held[i] for i in rng.permutation(len(held)) if held[i].kind == "cutout"]
    if cutouts:
        labels = len({cutout.labels for cutout in cutouts})
        count = min(max(len(cutouts), FEWEST_SCENES), max(MOST_SCENES, SCENES_A_LABEL * labels))
        strange, deck = max(0, OBJECTS_A_SCENE - labels), cycle(cutouts)
        hands = [
            list(islice(deck, OBJECTS_A_SCENE - strange if (n + 1) % EMPTY_EVERY else 0))
            for n in range(count)
        ]
        with cores.parallel() as each:
            asked += each(
                lambda draw: _composed(draw[0], strange, draw[1]), zip(hands, rng.spawn(count), strict=True)
            )
    return asked


def marks(
    held: Sequence[Example],
    asked: Sequence[Question],
    found: Sequence[Detections],
    threshold: float,
    labels: tuple[str, ...],
) -> Evaluation:
    """The evaluation, told in the user's own examples: pasting one many times does not make it many."""
    scores = evaluation.evaluate([question.example for question in asked], found, threshold)
    own = unanswered(held, labels)
    by_id = {question.example.id: question for question in asked}
    traced = filter(None, (_traced(mistake, by_id[mistake.example]) for mistake in scores.mistakes))
    mistakes = {(mistake.example, mistake.box): mistake for mistake in reversed(list(traced))}
    worst_first = tuple(reversed(mistakes.values()))
    return replace(scores, images=own.images, conclusive=own.conclusive, note=own.note, mistakes=worst_first)


def unanswered(held: Sequence[Example], labels: tuple[str, ...]) -> Evaluation:
    """The evaluation of no detections at all, which still says whether the examples are enough to tell."""
    nothing = Detections(boxes.as_boxes([]), np.zeros(0, np.float32), np.zeros(0, np.int64), labels)
    return evaluation.evaluate(held, [nothing] * len(held), 1)


def _composed(hand: Sequence[Example], strange: int, rng: Generator) -> Question:
    sprites = [Sprite.of(cutout, i) for i, cutout in enumerate(hand)] + list(
        islice(strangers(rng, held_out=True), strange)
    )
    sides = np.sort(np.exp(rng.uniform(np.log(SMALLEST), np.log(LARGEST), len(sprites))))[::-1]
    objects = zip([sprites[i] for i in rng.permutation(len(sprites))], sides, strict=True)
    made = collage.compose(clutter.background(clutter.bundled_photos(), SIDE, rng), objects, False, rng)
    own = [i for i, sprite in enumerate(made.sprites) if sprite.label_id != NO_LABEL]
    shown = [hand[made.sprites[i].label_id] for i in own]
    xyxy = boxes.clip(made.xyxy[own], SIDE, SIDE)
    scene = examples.in_memory(made.rgb, xyxy, [cutout.labels[0] for cutout in shown])
    return Question(scene, shown)


def _traced(mistake: Mistake, question: Question) -> Mistake | None:
    """A mistake in a composed scene as one about its cut-out. A false alarm there has no example to show."""
    if question.cutouts is None:
        return mistake
    if mistake.actual is None:
        return None
    cutout = question.cutouts[int(boxes.iou(boxes.as_boxes(mistake.box), question.example.xyxy).argmax())]
    return replace(mistake, example=cutout.id, name=cutout.name, box=(0, 0, *cutout.size))
