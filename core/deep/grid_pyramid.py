"""The grids of cells at which DINOv2 sees an image. Cells are costly, so there are as few as will do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core import boxes
from foveate.core.deep.dinov2 import CELL
from foveate.core.examples import Example

# Object sizes are in cells, as the root of the box's area.
AMPLE, SCANT = 3.0, 1.5  # for the smallest tenth of the objects
MIN_MEDIAN = 2.2
MIN_CELLS, USUAL_CELLS = 400, 750  # past the usual number, an ample size is no longer worth it
MAX_FOR_FRAME, MAX_FOR_PIXELS = 40_000, 16_000
MAX_GROWTH = 6  # how many times the cells of an example a larger image gets
NATIVE_ZOOM = 0.9
PIXEL_SLACK = 0.8  # an image slightly larger than the examples gets no more cells than they do
STEP = 2.5
MAX_SIZE = 16  # the longer side of an object that one level boxes reliably
MIN_COARSE_SIZE = 4.5  # a coarser level leaves shorter objects to the finer one

Grid = tuple[int, int]
"""Columns and rows."""


@dataclass(frozen=True)
class GridPyramid:
    """The finest level gives any image `cells` cells, or `density` cells a pixel, up to `max_cells`.

    So objects are found both at the relative and at the pixel size that they had in the examples.
    The defaults suit cut-outs, which say nothing of size: they find about 50 pixels and up.
    """

    cells: Annotated[float, Field(ge=1, le=MAX_FOR_FRAME)] = 32 * 32
    density: Annotated[float, Field(gt=0, le=1)] = 1 / 24
    max_cells: Annotated[float, Field(ge=1, le=MAX_FOR_FRAME)] = MAX_FOR_PIXELS

    @classmethod
    def for_examples(cls, examples: Sequence[Example]) -> GridPyramid:
        photos = [example for example in examples if example.kind == "photo" and example.labels]
        if not photos:
            return cls(max_cells=MAX_GROWTH * cls.cells)
        areas = np.array([math.prod(photo.size) for photo in photos])
        fractions = np.concatenate([boxes.areas(photo.xyxy) / math.prod(photo.size) for photo in photos])
        small, median = np.percentile(fractions, [10, 50])
        native = np.median(areas) * (NATIVE_ZOOM / CELL) ** 2
        wishes = (
            np.clip(AMPLE**2 / small, MIN_CELLS, USUAL_CELLS),
            min(SCANT**2 / small, native),
            MIN_MEDIAN**2 / median,
        )
        cells = float(min(max(wishes), MAX_FOR_FRAME))
        density = min(PIXEL_SLACK * math.sqrt(cells / areas.max()), 1)
        return cls(cells, density, min(MAX_GROWTH * max(cells, USUAL_CELLS), MAX_FOR_FRAME))

    def finest(self, width: int, height: int) -> float:
        """Cells for each pixel of length."""
        area = width * height
        return max(math.sqrt(self.cells / area), min(self.density, math.sqrt(self.max_cells / area)))

    def grids(self, width: int, height: int) -> list[Grid]:
        """From the finest level to one at which an object may fill the frame."""
        # A sliver of an image is still one cell thick, so its length is bounded too.
        density = self.finest(width, height)
        density = min(density, density**2 * min(width, height))
        grids: list[Grid] = []
        while not grids or max(grids[-1]) > MAX_SIZE:
            grids.append((max(1, round(width * density)), max(1, round(height * density))))
            density /= STEP
        return grids
