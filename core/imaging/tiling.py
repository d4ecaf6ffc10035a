"""Computes a map of any size in tiles, so that memory depends on the tile and not on the image."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple, Self

import cv2
import numpy as np

from foveate.core import parallel
from foveate.core.arrays import Floats, Pixels
from foveate.core.errors import TooLarge
from foveate.core.imaging import images

MAX_HELD_PIXELS = 16_000_000  # an enlargement of more is never whole in memory
MAX_SIDE = 500_000  # pixels. A sliver is padded to a window's height, so it costs far more than its area.


class Tile(NamedTuple):
    """Rows and columns: the tile's with its margin, and which of those are its own."""

    outer: tuple[slice, slice]
    inner: tuple[slice, slice]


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

    def quartered(self) -> Resized:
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


def tiles(shape: Sequence[int], side: int, margin: int, *, even: bool = False) -> list[list[Tile]]:
    """Rows of tiles of about `side` that cover `shape` and overlap by `margin`, all alike if `even`."""

    def spans(length: int) -> Iterator[tuple[slice, slice]]:
        count = max(1, math.ceil((length - 2 * margin) / side))
        edges = np.linspace(0, length, count + 1).round().astype(int).tolist()
        for start, stop in pairwise(edges if even else [*range(0, length, side), length]):
            first = max(start - margin, 0)
            yield slice(first, min(stop + margin, length)), slice(start - first, stop - first)

    across = list(spans(shape[1]))
    return [[Tile(*zip(down, each, strict=True)) for each in across] for down in spans(shape[0])]


def in_tiles(
    compute: Callable[[slice, slice], Floats],
    shape: tuple[int, int],
    side: int,
    margin: int,
    *,
    shared: bool = True,
) -> Floats:
    """Compute a map `(..., rows, columns)` tile by tile, by default `shared` among the cores.

    `margin` is the receptive field of one cell, so the map has no seams.
    """
    if max(shape) <= side + 2 * margin:
        return compute(slice(0, shape[0]), slice(0, shape[1]))
    rows = tiles(shape, side, margin)
    each = parallel.shared if shared else map
    done = iter(each(lambda tile: compute(*tile.outer)[..., *tile.inner], list(chain(*rows))))
    return np.block([[next(done) for _ in row] for row in rows])
