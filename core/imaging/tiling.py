"""Computes a map of any size in tiles, so that memory depends on the tile and not on the image."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import cv2
import numpy as np

from foveate.core import parallel
from foveate.core.arrays import Floats, Pixels
from foveate.core.errors import TooLarge
from foveate.core.imaging import images

MAX_HELD_PIXELS = 16_000_000  # an enlargement of more is never whole in memory
MAX_SIDE = 500_000  # pixels. A sliver is padded to a window's height, so it costs far more than its area.

Span = tuple[slice, slice]
"""Along one axis, a tile's cells with their margin, and which of them are its own."""

Map = Callable[[Callable[[tuple[Span, Span]], Floats], Sequence[tuple[Span, Span]]], Iterable[Floats]]


@dataclass(frozen=True, eq=False)
class Resized:
    """An image at another `size`, a width and height. A large enlargement is computed crop by crop."""

    source: Pixels
    size: tuple[int, int]

    @classmethod
    def of(cls, image: Pixels, size: tuple[int, int]) -> Self:
        own = image.shape[1::-1]
        is_held = size != own and math.prod(size) <= max(MAX_HELD_PIXELS, math.prod(own))
        return cls(images.resize(image, size) if is_held else image, size)

    def crop(self, rows: slice, columns: slice) -> Pixels:
        """The pixels in those rows and columns. Past the right and lower border, the last ones repeat."""
        height, width = rows.stop - rows.start, columns.stop - columns.start
        if self._is_held:
            part = self.source[rows, columns]
            below, beside = height - len(part), width - part.shape[1]
            if not (below or beside):
                return part
            return np.asarray(cv2.copyMakeBorder(part, 0, below, 0, beside, cv2.BORDER_REPLICATE))
        step = np.divide(self.source.shape[1::-1], self.size)
        matrix = np.c_[np.diag(step), step * (columns.start + 0.5, rows.start + 0.5) - 0.5]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(
            cv2.warpAffine(self.source, matrix, (width, height), None, flags, cv2.BORDER_REPLICATE)
        )

    def quartered(self) -> "Resized":
        """The same image with sides a quarter as long."""
        if not self._is_held:
            return self.of(self.source, (max(1, self.size[0] // 4), max(1, self.size[1] // 4)))
        small = images.halve(images.halve(self.source))
        return Resized(small, (small.shape[1], small.shape[0]))

    @property
    def _is_held(self) -> bool:
        return self.source.shape[1::-1] == self.size


def require_short_sides(width: int, height: int, scale: float = 1) -> None:
    """Refuse an image that would be longer than `MAX_SIDE` at `scale`."""
    if max(width, height) * scale > MAX_SIDE:
        raise TooLarge(
            f"The image is {width} × {height}, and this model takes sides of up to "
            f"{MAX_SIDE / scale:,.0f} pixels. Cut it into parts."
        )


def in_tiles(
    compute: Callable[[slice, slice], Floats],
    shape: tuple[int, int],
    side: int,
    margin: int,
    each: Map = parallel.shared,
) -> Floats:
    """The map `(..., rows, columns)` that `compute` gives for those rows and columns, tile by tile.

    Tiles overlap by `margin`, the receptive field of one cell, so the map has no seams. They are shared
    among the cores, unless `each` is the plain `map`.
    """
    if max(shape) <= side + 2 * margin:
        return compute(slice(0, shape[0]), slice(0, shape[1]))

    def tile(spans: tuple[Span, Span]) -> Floats:
        (rows, own_rows), (columns, own_columns) = spans
        return compute(rows, columns)[..., own_rows, own_columns]

    down, across = (list(_spans(length, side, margin)) for length in shape)
    tiles = iter(each(tile, list(product(down, across))))
    return np.block([[next(tiles) for _ in across] for _ in down])


def _spans(length: int, side: int, margin: int) -> Iterator[Span]:
    for start in range(0, length, side):
        first = max(start - margin, 0)
        yield slice(first, min(start + side + margin, length)), slice(start - first, start - first + side)
