"""Random and class-balanced orders."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import zip_longest

from numpy.random import Generator


def any_of[T](items: Sequence[T], rng: Generator) -> T:
    """Unlike `Generator.choice`, this does not first copy the items into an array."""
    return items[int(rng.integers(len(items)))]


def shuffled[T](items: Sequence[T], rng: Generator) -> list[T]:
    return [items[i] for i in rng.permutation(len(items)).tolist()]


def grouped[K: Hashable, T](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def round_robin[T](groups: Iterable[Iterable[T]], rng: Generator | None = None) -> Iterator[T]:
    """One item of each group in turn, so that any first part is balanced. `rng` shuffles each round."""
    for each_round in zip_longest(*groups):
        items = [item for item in each_round if item is not None]
        yield from shuffled(items, rng) if rng else items
