"""Which examples to hold out: some of each label, and none that training sees in a copy or another frame."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foveate.core.arrays import Indices
from foveate.core.examples import Example
from foveate.core.leakage.grouping import Grouping

MIN_TRAINING = 1 / 3  # of the examples not held out; a fold that keeps fewer says little of the final model


@dataclass(frozen=True, eq=False)
class Fold:
    """Indices of examples. `held` is empty when no label has a source to spare.

    Frames that overlap a held one are in neither part. If that cannot be had, the fold `leaks`.
    """

    train: Indices
    held: Indices
    leaks: bool = False


def trainable(examples: Sequence[Example]) -> Indices:
    """All but the user's validation and test splits. A label that only those have is learned after all,
    and so is a partial photo, which could score nothing.
    """
    is_taught = np.array([example.split in (None, "train") or example.partial for example in examples], bool)
    for split in ("validation", "test"):
        taught = {label for i in np.flatnonzero(is_taught).tolist() for label in examples[i].labels}
        is_taught |= [e.split == split and not (taught and taught.issuperset(e.labels)) for e in examples]
    return np.flatnonzero(is_taught)


def for_testing(examples: Sequence[Example], grouping: Grouping) -> Indices:
    """The user's test split, less what is related to an example that learning or tuning may see."""
    is_test = np.array([example.split == "test" for example in examples], bool)
    is_test[trainable(examples)] = False
    return np.flatnonzero(~grouping.related(np.flatnonzero(~is_test))) if is_test.any() else np.arange(0)


def folds(
    examples: Sequence[Example], grouping: Grouping, count: int, seed: int = 0, *, keep_cutouts: bool = False
) -> list[Fold]:
    """Up to `count` folds for cross-validation, at least one. Every label is in each fold's training part.

    The user's validation split, if there is one, is the only fold, less what is related to training
    examples. The test split is in no fold. Partial photos are never held out, nor with `keep_cutouts` those.
    """
    train = trainable(examples)
    is_validation = np.array([example.split == "validation" for example in examples], bool)
    if is_validation.any() and len(held := np.flatnonzero(is_validation & ~grouping.related(train))):
        return [Fold(train, held)]
    kept = {each.id for each in examples if each.partial or (keep_cutouts and each.kind == "cutout")}
    apart = list(_purged_folds(examples, train, kept, grouping, count, seed))
    if (
        not any(examples[i].labels for fold in apart for i in fold.held)
        and (grouping.blocks != grouping.sources).any()
    ):
        # Frames that overlap still calibrate a model better than none.
        copies_apart = _purged_folds(
            examples, train, kept, Grouping.of_sources(grouping.sources), count, seed
        )
        apart = [replace(fold, leaks=True) for fold in copies_apart]
    return apart or [Fold(train, train[:0])]


def _purged_folds(
    examples: Sequence[Example], train: Indices, kept: set[str], grouping: Grouping, count: int, seed: int
) -> Iterator[Fold]:
    """Each holds out whole blocks, and drops from training the frames that overlap them."""
    blocks: dict[int, list[Example]] = defaultdict(list)
    for i in train:
        blocks[int(grouping.blocks[i])].append(examples[i])
    labels = {block: {label for e in members for label in e.labels} for block, members in blocks.items()}
    every_label = set().union(*labels.values())
    for dealt in _deal(blocks, labels, count, seed):
        free = [block for block in dealt if kept.isdisjoint(example.id for example in blocks[block])]
        held = train[np.isin(grouping.blocks[train], _spare(free, labels))]
        rest = train[~grouping.related(held)[train]]
        is_enough = len(rest) >= max(MIN_TRAINING * (len(train) - len(held)), 1)
        if len(held) and is_enough and every_label == {label for i in rest for label in examples[i].labels}:
            yield Fold(rest, held)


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
