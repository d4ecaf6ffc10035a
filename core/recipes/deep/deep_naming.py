"""What the classifier of `deep` learns from: belief vectors of the objects, and of the background."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, cores
from foveate.core.arrays import Floats, Indices
from foveate.core.boxes import Boxes
from foveate.core.deep import dinov2, patch_memory, patches
from foveate.core.deep.patch_memory import ALONE_SIDE, PatchMemory, TokenMemory
from foveate.core.deep.patches import PatchAttention
from foveate.core.examples import Example
from foveate.core.progress import Progress, span
from foveate.core.recipes.deep.deep_views import View, Viewer, looked_at
from foveate.core.synthesis import clutter

MOST_GLIMPSES = 4000
JITTER = 0.06  # of a box's sides, as attention's boxes are off
MOST_COVERED = 0.3  # of a window's area; a window with less of it on objects is background
GROUNDS_A_VIEW = 3
GROUND_LENGTHS = np.geomspace(2, 12, 16)  # cells
STRANGE_GLIMPSES = 0.3
GROUND_WHOLES = 60


@dataclass(frozen=True, eq=False)
class Memories:
    """The background's label id is the number of labels."""

    memory: PatchMemory | TokenMemory
    beliefs: Floats
    label_ids: Indices


def of_views(
    attention: PatchAttention, views: Sequence[View], inputs: Sequence[Floats], labels: int, rng: Generator
) -> Memories:
    """If there are too many glimpses, those of the commonest labels are thinned out most."""
    kept = min(1, MOST_GLIMPSES / sum(view.weight * len(view.xyxy) + GROUNDS_A_VIEW for view in views))
    counts = np.bincount(np.concatenate([view.label_ids for view in views]), minlength=labels)
    chances = np.append(kept * counts.mean() / np.maximum(counts, 1) if kept < 1 else np.ones(labels), kept)

    def of_view(view: View, cells: Floats, rng: Generator) -> tuple[Floats, Indices]:
        objects = view.xyxy + rng.normal(0, JITTER, view.xyxy.shape) * np.tile(boxes.extents(view.xyxy), 2)
        grounds = _grounds(view, attention.vote(cells).candidates(), rng)
        ids = np.append(view.label_ids, np.full(len(grounds), labels))
        chosen = rng.random(len(ids)) < chances[ids] * np.where(ids < labels, view.weight, 1)
        seen = patches.glimpses(cells[..., : dinov2.DIMENSIONS], np.vstack([objects, grounds])[chosen])
        strange = [
            dinov2.estranged(each[None], rng) for each in seen[rng.random(len(seen)) < STRANGE_GLIMPSES]
        ]
        return np.vstack([seen, *strange]), np.append(ids[chosen], np.full(len(strange), labels))

    with cores.parallel() as each:
        found = list(each(lambda job: of_view(*job), zip(views, inputs, rng.spawn(len(views)), strict=True)))
        glimpses, label_ids = (np.concatenate(column) for column in zip(*found, strict=True))
        weights = (label_ids < labels) / np.bincount(label_ids)[label_ids] + 1e-12
        memory = patch_memory.learn(attention.sensor, glimpses, weights, rng)
        beliefs = np.vstack(list(each(memory.beliefs, np.array_split(glimpses, cores.available()))))
    return Memories(memory, beliefs, label_ids)


def of_wholes(examples: Sequence[Example], viewer: Viewer, rng: Generator, progress: Progress) -> Memories:
    """The class token of each example's boxes, and of some clutter as the background."""
    memory = TokenMemory()
    cached = viewer.features.scope(memory)

    def of_example(example: Example) -> Floats:
        key = f"{example.id} {example.kind} {zlib.crc32(example.xyxy.tobytes())}"
        if key not in cached:
            picture = example.picture(lambda *_: ALONE_SIDE / float(boxes.extents(example.xyxy).min()))
            squares = patch_memory.squares(picture.rgb, example.xyxy, example.size)
            cached[key] = np.array([memory.belief(square) for square in squares])
        return cached[key]

    labelled = [example for example in examples if example.labels]
    photos = [*clutter.bundled_photos(), *viewer.own_grounds.values()]
    grounds = [clutter.background(photos, ALONE_SIDE, rng) for _ in range(GROUND_WHOLES)]
    beliefs = looked_at(of_example, labelled, span(progress, 0, 0.9))
    beliefs += looked_at(memory.belief, grounds, span(progress, 0.9, 1))
    label_ids = [viewer.labels.index(label) for example in labelled for label in example.labels]
    return Memories(memory, np.vstack(beliefs), np.array(label_ids + [len(viewer.labels)] * GROUND_WHOLES))


def _grounds(view: View, candidates: Boxes, rng: Generator) -> Boxes:
    """Windows of background: those that attention is drawn to, then any."""
    size, count = np.array(view.tokens.shape[1::-1]), (2 * GROUNDS_A_VIEW, 2)
    anywhere = boxes.around(rng.uniform(0, size, count), rng.choice(GROUND_LENGTHS, count))
    xyxy = boxes.clip(np.vstack([candidates, anywhere]), *size)
    covered = boxes.intersections(xyxy, np.vstack([view.xyxy, view.vague])).sum(1)
    return np.asarray(xyxy[covered < MOST_COVERED * boxes.areas(xyxy)][:GROUNDS_A_VIEW])
