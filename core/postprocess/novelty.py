"""Novelty detection: whether an image's light and colour are unlike those of every example.

It is the distance to the nearest example, in a few statistics that cost a request next to nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import FiniteFloat

from foveate.core import parallel
from foveate.core.arrays import Floats, Pixels, StoredFloats, require_shape
from foveate.core.examples import Example

SAMPLE_SIDE = 48  # pixels that are read along the longer side
QUANTILES = np.array([0.05, 0.5, 0.95])  # of brightness
OPPONENTS = np.array([[1, 1, 1], [3, -3, 0], [1.5, 1.5, -3]], np.float32).T / (3 * 255)
STATISTICS = len(QUANTILES) + 2
MIN_RADIUS = 0.15  # what a change of exposure or white balance may move
SLACK = 1.5  # times the distance of the loneliest example to the others
MAX_EXAMPLES = 1000


@dataclass(frozen=True, eq=False)
class Novelty:
    """An image is novel if it is farther than `radius` from all rows of `known`."""

    known: StoredFloats
    radius: FiniteFloat

    def __post_init__(self) -> None:
        require_shape("known", self.known, None, STATISTICS)

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self | None:
        """Only boxed photos say what a model's images look like."""
        photos = [example for example in examples if example.kind == "photo" and not example.is_unlabelled]
        if not any(photo.labels for photo in photos) or any(each.kind != "photo" for each in examples):
            return None
        known = np.array(parallel.map(of_example, photos[:MAX_EXAMPLES]))
        apart = np.sort([distances(known, each) for each in known])[:, :2].max(initial=0)
        return cls(known, max(MIN_RADIUS, SLACK * float(apart)))

    def of_image(self, rgb: Pixels) -> float:
        """Over 1 if it is novel."""
        return float(distances(self.known, statistics(rgb)).min() / self.radius)


def statistics(rgb: Pixels) -> Floats:
    """Quantiles of brightness, whose root spreads out dark images, and the mean of two opponent colours."""
    step = -(-max(rgb.shape) // SAMPLE_SIDE)
    brightness, *colours = (rgb[::step, ::step].reshape(-1, 3) @ OPPONENTS).T
    quantiles = np.sort(brightness)[(QUANTILES * len(brightness)).astype(int)]
    return np.array([*np.sqrt(quantiles), *np.mean(colours, 1)], np.float32)


def of_example(example: Example) -> Floats:
    return statistics(example.picture(lambda *size: 4 * SAMPLE_SIDE / max(size)).rgb)


def distances(known: Floats, own: Floats) -> Floats:
    return np.asarray(np.abs(known - own).max(1))
