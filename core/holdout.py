"""Which examples to hold out for scoring: whole source images, with their copies, and some of each label."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from foveate.core import boxes, copies, cores
from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.datasets.sprites import Sprite
from foveate.core.examples import Example

ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{16,}")
LAYOUT_SLACK = 0.02  # of the image's side


@dataclass(frozen=True, eq=False)
class Fold:
    """Indices of examples. `held` is empty when no label has a source to spare."""

    train: Indices
    held: Indices


def sources(examples: Sequence[Example]) -> Indices:
    """A number for each example, shared by those that are copies of one source image."""
    from scipy.sparse import coo_array, csgraph  # a tenth of a second that serving need not spend

    with cores.parallel() as each:
        unrolled = list(each(lambda example: copies.unrolled(_pixels(example)), examples))
    links: list[tuple[int, int]] = []
    first_named: dict[object, int] = {}
    alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for i, example in enumerate(examples):
        links.append((i, first_named.setdefault(_source_name(example), i)))
        alike[tuple(sorted(example.labels))].append(i)
    for members in alike.values():
        both = copies.pairs(np.stack([unrolled[i] for i in members]))
        # Frames of a fixed camera are alike too, but their objects lie elsewhere.
        layouts = np.stack([_layout(examples[i]) for i in members])
        agree = (np.abs(layouts[both[:, 0]] - layouts[both[:, 1]]) <= LAYOUT_SLACK).all(1)
        links += np.take(members, both[agree]).tolist()
    ends = np.array(links, np.int64).reshape(-1, 2)
    graph = coo_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), shape=(len(examples),) * 2)
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def trainable(examples: Sequence[Example]) -> Indices:
    """All but the user's validation split. A label that only it has is learned from it after all."""
    taught = {label for example in examples if example.split != "validation" for label in example.labels}
    return np.flatnonzero(
        [not taught or e.split != "validation" or not taught.issuperset(e.labels) for e in examples]
    )


def folds(examples: Sequence[Example], sources: Indices, count: int, seed: int = 0) -> list[Fold]:
    """Up to `count` folds for cross-validation, at least one. Every label is in each fold's training part.

    The user's validation split, if there is one, is the only fold, less its copies of training examples.
    """
    train = trainable(examples)
    if len(held := np.flatnonzero(~np.isin(sources, sources[train]))):
        return [Fold(train, held)]
    groups: dict[int, list[Example]] = defaultdict(list)
    for i in train:
        groups[int(sources[i])].append(examples[i])
    labels = {source: {label for e in group for label in e.labels} for source, group in groups.items()}
    result = []
    for dealt in _deal(groups, labels, count, seed):
        held_out = np.isin(sources[train], _spare(dealt, labels))
        if held_out.any() and not held_out.all():
            result.append(Fold(train[~held_out], train[held_out]))
    return result or [Fold(train, train[:0])]


def _deal(
    groups: dict[int, list[Example]], labels: dict[int, set[str]], count: int, seed: int
) -> list[list[int]]:
    """Deal sources out evenly by their rarest label.

    Each goes to the first fold with room, in an order of its own hash. So new examples move few of the old,
    and scores stay comparable from one version to the next.
    """
    frequency = Counter(label for each in labels.values() for label in each)
    rarest = {
        s: min(each, key=lambda name: (frequency[name], name), default=None) for s, each in labels.items()
    }
    sizes = Counter(rarest.values())
    strata: dict[str | None, list[tuple[bytes, int]]] = defaultdict(list)
    for source, group in groups.items():
        # Mixed photos fall into many tiny strata, which would all go to the first fold.
        pooled = len(labels[source]) > 1 and sizes[rarest[source]] < count
        digest = hashlib.shake_128(f"{seed} {min(e.id for e in group)}".encode()).digest(8 + count)
        strata[None if pooled else rarest[source]].append((digest, source))
    dealt: list[list[int]] = [[] for _ in range(count)]
    for members in strata.values():
        room = [len(members[fold::count]) for fold in range(count)]
        for digest, source in sorted(members):
            _, fold = min((digest[8 + fold], fold) for fold in range(count) if room[fold])
            room[fold] -= 1
            dealt[fold].append(source)
    return dealt


def _spare(dealt: list[int], labels: dict[int, set[str]]) -> list[int]:
    """Those sources that can be held out without taking a label's last one from training."""
    left = Counter(label for each in labels.values() for label in each)
    spare = []
    for source in dealt:
        if all(left[label] > 1 for label in labels[source]):
            left.subtract(labels[source])
            spare.append(source)
    return spare


def _pixels(example: Example) -> Pixels:
    if example.kind == "cutout":
        return Sprite.of(example, 0).rgba  # learning needs it next, so it is decoded once for both
    return example.picture(lambda *size: 2 * copies.SIDE / min(size)).rgb


def _source_name(example: Example) -> object:
    """Roboflow names the copies that it makes after their source; class folders may each have a `1.jpg`."""
    if copy := ROBOFLOW_COPY.fullmatch(PurePosixPath(example.name).stem):
        return copy[1], () if example.kind == "photo" else example.labels
    return example.id


def _layout(example: Example) -> Floats:
    """How far each object is from the centre, which mirroring and turning leave alone."""
    offsets = boxes.centres(example.xyxy) / example.size - 0.5
    return np.sort(np.linalg.norm(offsets, axis=1)).astype(np.float32)
