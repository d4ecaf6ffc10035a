"""Random draws that NumPy's generator lacks."""

from collections.abc import Sequence
from typing import TypeVar

from numpy.random import Generator

T = TypeVar("T")


def any_of(items: Sequence[T], rng: Generator) -> T:
    """Unlike `Generator.choice`, this does not first copy the items into an array."""
    return items[int(rng.integers(len(items)))]
