"""The `deep` preset: box votes and a kernel classifier over DINOv2's patches, with DETR's boxes where they fit."""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, cores
from foveate.core.arrays import Floats, Indices
from foveate.core.attention import consensus, patches, proposals
from foveate.core.attention.levels import Levels
from foveate.core.attention.patches import PatchAttention
from foveate.core.attention.proposals import Proposals, Proposer
from foveate.core.calibration import Calibration
from foveate.core.classifiers import kernel
from foveate.core.datasets import clutter
from foveate.core.detector import Detector
from foveate.core.examples import Example
from foveate.core.htm import patch_memory
from foveate.core.htm.patch_memory import ALONE_SIDE, PatchMemory, TokenMemory
from foveate.core.learning.conv_net import ConvNet
from foveate.core.learning.descent import Loss, descend
from foveate.core.pretrained.weights import DETR, DINOV2
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes.protocol import Notes
from foveate.core.recipes.viewing import View, Viewer, gathered
from foveate.core.sensors import dinov2
from foveate.core.sensors.dinov2 import Dinov2Sensor
from foveate.core.suppression import Suppression

# How many cells DINOv2 looks at in all: a few objects need few, and many labels need many.
LEAST_CELLS, CELLS_AN_OBJECT, USUAL_CELLS, CELLS_A_LABEL, MOST_CELLS = 15_000, 2500, 100_000, 4000, 400_000
WHOLE_IMAGE_SHARE = 0.2  # of those, when images are labelled as a whole and finding matters less
SENSOR_SAMPLE = 5000

WIDTH, DILATIONS = 64, (1, 2, 4)
LESSON_CELLS = 700
CELLS_A_STEP, FEWEST_STEPS = 330, 120
RATE, DROPOUT = 0.05, 0.1
FURTHER_STEPS, FURTHER_RATE = 0.35, 0.5  # shares of the above, when going on from an earlier network

MOST_GLIMPSES = 6000
JITTER = 0.06  # of a box's sides, as attention's boxes are off
MOST_COVERED = 0.3  # of a window's area; a window with less of it on objects is background
GROUNDS_A_VIEW = 3
GROUND_WHOLES = 60

PROPOSAL_TRIALS = 12  # photos
LEAST_RECALL = 0.55

# A window is sure only if attention is too. Held-out examples correct this.
CALIBRATION = Calibration(slope=0.6, salience=2.5, offset=0.5)


@dataclass(frozen=True)
class DeepRecipe:
    """`effort` scales how much DINOv2 looks at, and with that the time that training takes."""

    effort: float = 1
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
        DINOV2.fetch(span(progress, 0, 0.02))
        notes = {} if notes is None else notes
        before = start.attention if start and isinstance(start.attention, PatchAttention) else None
        wholes = [example for example in examples if example.kind == "window"]
        objects = sum(len(example.labels) for example in examples)
        mostly_whole = 2 * len(wholes) > objects
        cells = min(
            LEAST_CELLS + CELLS_AN_OBJECT * objects, max(USUAL_CELLS, CELLS_A_LABEL * len(labels)), MOST_CELLS
        )
        cells *= self.effort * (WHOLE_IMAGE_SHARE if mostly_whole else 1)

        levels = Levels.for_examples(examples)
        viewer = Viewer.of(examples, labels, levels, notes, rng)
        views = _views(viewer, examples, cells, rng, span(progress, 0.02, 0.7))
        sensor = before.sensor if before else _sensor(views, rng)
        with cores.parallel() as each:
            inputs = list(each(lambda view: patches.with_likeness(sensor.reduce(view.tokens)), views))
        net = _voting_net(views, inputs, before.net if before else None, rng, span(progress, 0.7, 0.85))
        proposer = _proposer(examples, notes, span(progress, 0.85, 0.9))
        attention = PatchAttention(sensor, net, levels, proposer)

        progress(0.9, "fitting the classifier")
        memory: PatchMemory | TokenMemory = TokenMemory()
        if mostly_whole:
            beliefs, label_ids = _whole_beliefs(examples, viewer, rng, span(progress, 0.9, 1))
        else:
            glimpses, label_ids = _glimpses(attention, views, inputs, len(labels), rng)
            weights = (label_ids < len(labels)) / np.bincount(label_ids)[label_ids] + 1e-12
            memory = patch_memory.learn(sensor, glimpses, weights, rng)
            with cores.parallel() as each:
                beliefs = np.vstack(list(each(memory.beliefs, np.array_split(glimpses, 8))))
        classifier = kernel.learn(beliefs, label_ids, len(labels), rng)
        return Detector(
            labels, attention, memory, classifier, 0.5, CALIBRATION, Suppression.for_examples(examples)
        )


def _views(
    viewer: Viewer, examples: Sequence[Example], cells: float, rng: Generator, progress: Progress
) -> list[View]:
    photos = [example for example in examples if example.kind == "photo"]
    singles = [example for example in examples if example.kind != "photo"]
    share = 1 if not singles else 0.5 if any(photo.labels for photo in photos) else 0.1 if photos else 0
    views = viewer.of_photos(photos, share * cells, rng, span(progress, 0, share)) if photos else []
    return views + viewer.of_singles(singles, (1 - share) * cells, rng, span(progress, share, 1))


def _sensor(views: Sequence[View], rng: Generator) -> Dinov2Sensor:
    """Half of the sample is from objects, so that their details are kept however small they are."""
    on_objects = np.concatenate([_targets(view)[..., 5].ravel() for view in views]).astype(np.float64)
    chances = on_objects / max(on_objects.sum(), 1e-9) + 1 / len(on_objects)
    drawn = np.bincount(
        rng.choice(len(chances), SENSOR_SAMPLE, p=chances / chances.sum()), minlength=len(chances)
    )
    rows = [view.tokens.reshape(-1, dinov2.DEPTH) for view in views]
    counts = np.split(drawn, np.cumsum([len(each) for each in rows]))
    return dinov2.learn(np.vstack([each.repeat(count, 0) for each, count in zip(rows, counts, strict=False)]))


def _targets(view: View) -> Floats:
    return consensus.targets(view.xyxy, view.vague, *view.tokens.shape[:2])


def _voting_net(
    views: Sequence[View], inputs: Sequence[Floats], start: ConvNet | None, rng: Generator, progress: Progress
) -> ConvNet:
    targets = [_targets(view) for view in views]
    cells_an_object = sum(each[..., 4].sum() for each in targets) / max(sum(len(v.xyxy) for v in views), 1)
    alike = defaultdict(list)
    for i, each in enumerate(inputs):
        alike[each.shape].append(i)
    # A lesson is one large view or a few small ones, so large ones must start lessons more often.
    sizes = np.array([math.prod(each.shape[:2]) for each in inputs])
    counts = np.maximum(np.rint(LESSON_CELLS / sizes), 1).astype(int)
    chances = 1 / counts / (1 / counts).sum()

    def lesson(rng: Generator) -> tuple[Floats, Loss]:
        first = rng.choice(len(inputs), p=chances)
        chosen = [first, *rng.choice(alike[inputs[first].shape], counts[first] - 1)]
        maps = np.stack([inputs[i] for i in chosen])
        maps *= (rng.integers(256, size=maps.shape, dtype=np.uint8) >= 256 * DROPOUT) / np.float32(
            1 - DROPOUT
        )
        right = np.stack([targets[i] for i in chosen])
        return maps, partial(consensus.gradient, targets=right, cells_an_object=cells_an_object)

    steps, rate = max(sizes.sum() / CELLS_A_STEP, FEWEST_STEPS), RATE
    if start:
        steps, rate = steps * FURTHER_STEPS, rate * FURTHER_RATE
    else:
        start = ConvNet.new(patches.INPUTS, WIDTH, DILATIONS, consensus.CHANNELS, rng)
        start.layers[-1].bias[:] = consensus.PRIOR
    return descend(start, lesson, round(steps), rate, rng, progress, "learning to find objects")


def _proposer(examples: Sequence[Example], notes: Notes, progress: Progress) -> Proposer | None:
    """DETR, if it boxes these objects. It is never trained, so every example is held out from it."""
    photos = sorted((e for e in examples if e.kind == "photo" and e.labels), key=lambda photo: photo.id)
    proposer, recalls = Proposer(), []
    for photo in photos[:PROPOSAL_TRIALS]:
        if (key := f"{photo.id} proposals") not in notes:
            DETR.fetch(progress)
            found = proposer.propose(photo.picture(lambda *size: proposals.SIDE / min(size)).rgb)
            notes[key] = np.c_[found.xyxy, found.chances]
        recalls.append(Proposals(notes[key][:, :4], notes[key][:, 4]).recall(photo.xyxy / (photo.size * 2)))
        progress(len(recalls) / PROPOSAL_TRIALS, "trying pretrained boxes")
    return proposer if recalls and np.concatenate(recalls).mean() >= LEAST_RECALL else None


def _glimpses(
    attention: PatchAttention, views: Sequence[View], inputs: Sequence[Floats], ground: int, rng: Generator
) -> tuple[Floats, Indices]:
    """Glimpses of the objects, and of the background where attention is drawn and where it is not."""
    kept = min(1, MOST_GLIMPSES / (1 + sum(len(view.xyxy) + GROUNDS_A_VIEW for view in views)))
    counts = np.bincount(np.concatenate([view.label_ids for view in views]), minlength=ground)
    chances = np.append(np.minimum(1, kept * counts.mean() / np.maximum(counts, 1)), kept)

    def of_view(view: View, cells: Floats, rng: Generator) -> tuple[Floats, Indices]:
        size = np.array(cells.shape[1::-1])
        anywhere = boxes.around(
            rng.uniform(0, size, (4, 2)), rng.uniform(2, 4, (4, 2)) * rng.uniform(1, 3, (4, 1))
        )
        others = boxes.clip(np.vstack([attention.vote(cells).candidates(), anywhere]), *size)
        covered = boxes.intersections(others, np.vstack([view.xyxy, view.vague])).sum(1)
        others = others[covered < MOST_COVERED * boxes.areas(others)][:GROUNDS_A_VIEW]
        objects = view.xyxy + rng.normal(0, JITTER, view.xyxy.shape) * np.tile(boxes.extents(view.xyxy), 2)
        label_ids = np.append(view.label_ids, np.full(len(others), ground))
        chosen = rng.random(len(label_ids)) < chances[label_ids]
        xyxy = np.vstack([objects, others])[chosen]
        return patches.glimpses(cells[..., : dinov2.DIMENSIONS], xyxy), label_ids[chosen]

    with cores.parallel() as each:
        found = list(each(lambda job: of_view(*job), zip(views, inputs, rng.spawn(len(views)), strict=True)))
    return np.concatenate([glimpses for glimpses, _ in found]), np.concatenate([ids for _, ids in found])


def _whole_beliefs(
    examples: Sequence[Example], viewer: Viewer, rng: Generator, progress: Progress
) -> tuple[Floats, Indices]:
    """The class token of each example's boxes, and of some clutter as the background."""
    memory, notes = TokenMemory(), viewer.notes

    def of_example(example: Example) -> Floats:
        key = f"{example.id} tokens {zlib.crc32(example.xyxy.tobytes())}"
        if key not in notes:
            picture = example.picture(lambda *size: 2 * ALONE_SIDE / min(size))
            squares = patch_memory.squares(picture.rgb, example.xyxy, example.size)
            notes[key] = np.array([memory.belief(square) for square in squares])
        return notes[key]

    labelled = [example for example in examples if example.labels]
    beliefs = gathered(of_example, labelled, span(progress, 0, 0.9))
    grounds = [clutter.background(viewer.grounds, ALONE_SIDE, rng) for _ in range(GROUND_WHOLES)]
    beliefs += gathered(memory.belief, grounds, span(progress, 0.9, 1))
    label_ids = [viewer.labels.index(label) for example in labelled for label in example.labels]
    return np.vstack(beliefs), np.array(label_ids + [len(viewer.labels)] * GROUND_WHOLES)
