"""The resolutions at which attention looks, so that an object of any size has one that suits it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core import boxes, cores
from foveate.core.arrays import Floats
from foveate.core.examples import Example

# The longer side of the objects that one level finds, in its own pixels. The ranges of neighbouring
# levels overlap, because LARGEST is more than STEP times SMALLEST.
SMALLEST, TYPICAL, LARGEST = 22, 60, 124
STEP = 4  # two halvings
MAX_ZOOM = 4.0

Span = tuple[slice, slice]
"""Along one axis, a tile's cells with their margin, and which of them are its own."""


@dataclass(frozen=True)
class Pyramid:
    """The finest level shows the image at `scale`, or with a longer side of `side` if that is larger.

    So objects are found both at the pixel size that they had in the examples, and at the same share of
    the frame. The defaults suit cut-outs, which say nothing of size: they find 44 pixels and up.
    """

    scale: Annotated[float, Field(gt=0, le=MAX_ZOOM)] = 0.5
    side: Annotated[float, Field(ge=1, le=20_000)] = 256

    @classmethod
    def for_examples(cls, examples: Sequence[Example]) -> "Pyramid":
        photos = [example for example in examples if example.kind == "photo" and example.labels]
        if not photos:
            return cls()
        sizes = [boxes.extents(photo.xyxy).max(1) for photo in photos]
        shares = [size / max(photo.size) for size, photo in zip(sizes, photos, strict=True)]
        return cls(min(_zoom_for(sizes), MAX_ZOOM), min(_zoom_for(shares), 20_000))

    def scales(self, width: int, height: int) -> list[float]:
        """From the finest level to one at which the whole frame is no larger than an object."""
        scales = [min(max(self.scale, self.side / max(width, height)), MAX_ZOOM)]
        while scales[-1] * max(width, height) > LARGEST:
            scales.append(scales[-1] / STEP)
        return scales


def _zoom_for(sizes: Sequence[Floats]) -> float:
    """Makes the median object typical, unless that would lose the small ones."""
    small, median = np.percentile(np.concatenate(sizes), [5, 50])
    return float(max(TYPICAL / median, 1.3 * SMALLEST / small))


def in_tiles(
    look: Callable[[slice, slice], Floats], shape: tuple[int, int], side: int, margin: int
) -> Floats:
    """The map `(..., rows, columns)` that `look` gives for those rows and columns, tile by tile.

    Tiles overlap by `margin`, the reach of one cell, so the map has no seams.
    """
    if max(shape) <= side + 2 * margin:
        return look(slice(0, shape[0]), slice(0, shape[1]))

    def tile(spans: tuple[Span, Span]) -> Floats:
        (rows, own_rows), (columns, own_columns) = spans
        return look(rows, columns)[..., own_rows, own_columns]

    down, across = (list(_spans(length, side, margin)) for length in shape)
    tiles = iter(cores.shared(tile, list(product(down, across))))
    return np.block([[next(tiles) for _ in across] for _ in down])


def _spans(length: int, side: int, margin: int) -> Iterator[Span]:
    for start in range(0, length, side):
        first = max(start - margin, 0)
        yield slice(first, start + side + margin), slice(start - first, start - first + side)
