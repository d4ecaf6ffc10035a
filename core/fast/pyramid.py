"""The image pyramid of `fast`, in which an object of any size has a level that suits it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core import boxes
from foveate.core.arrays import Floats
from foveate.core.boxes import Boxes
from foveate.core.errors import TooLarge
from foveate.core.examples import Example
from foveate.core.imaging import tiling

# The longer side of the objects that one level finds, in its own pixels. The ranges of neighbouring
# levels overlap, because MAX_SIZE is more than STEP times MIN_SIZE.
MIN_SIZE, TYPICAL_SIZE, MAX_SIZE = 22, 60, 124
STEP = 4  # two halvings
MAX_ZOOM = 4.0
MAX_ENLARGED_PIXELS = 64_000_000  # at the finest level, which then takes a few seconds
MAX_HEADROOM = 2.0  # a typical object then spans 30 pixels, and is still found as well
SMALL_PERCENTILE, SMALL_MARGIN = 5, 1.3  # the examples' small objects stay this far above MIN_SIZE
MIN_THICKNESS = 8  # the shorter side that a typical object should have: one cell
CONCENTRIC = 0.3  # of an object's sides; the heat map has one peak for it and another whose centre is nearer
MIN_CONCENTRIC = 0.2  # the fraction of the objects that must hold such another, for the pyramid to part them
PARTED_SIZE = 1.6 * MAX_SIZE  # an object this long is left to the next level
MAX_COMPARED = 256  # boxes of one photo


@dataclass(frozen=True)
class Pyramid:
    """The finest level shows the image at `scale`, or with a longer side of `side` if that is larger.

    So objects are found both at the pixel size that they had in the examples, and at the same fraction of
    the frame. The defaults suit cut-outs, which say nothing of size: they find 44 pixels and up.

    No image is enlarged past `MAX_ENLARGED_PIXELS`. The finest level may be up to `headroom` times coarser
    for that, and an image that needs more is refused, because its objects would be missed.
    """

    scale: Annotated[float, Field(gt=0, le=MAX_ZOOM)] = 0.5
    side: Annotated[float, Field(ge=1, le=20_000)] = 256
    headroom: Annotated[float, Field(ge=1, le=MAX_ZOOM)] = MAX_HEADROOM

    @classmethod
    def for_examples(cls, examples: Sequence[Example]) -> Pyramid:
        """The pyramid that suits the boxed photos. It never refuses an image of their size."""
        photos = [example for example in examples if example.kind == "photo" and example.labels]
        if not photos:
            return cls()
        sizes = np.concatenate([boxes.extents(photo.xyxy).max(1) for photo in photos])
        in_pixels = _zoom_for([photo.xyxy for photo in photos])
        in_frames = _zoom_for([photo.xyxy / np.float32(max(photo.size)) for photo in photos])
        pyramid = cls(min(in_pixels, MAX_ZOOM), min(in_frames, 20_000))
        spare = min(pyramid.scale * float(np.percentile(sizes, SMALL_PERCENTILE)) / MIN_SIZE, MAX_HEADROOM)
        return replace(pyramid, headroom=max(spare, *(pyramid._shortfall(*photo.size) for photo in photos)))

    def scales(self, width: int, height: int) -> list[float]:
        """From the finest level to one at which the whole frame is no larger than an object."""
        scales = [min(self._ideal_scale(width, height), _max_scale(width, height))]
        while scales[-1] * max(width, height) > MAX_SIZE:
            scales.append(scales[-1] / STEP)
        return scales

    def require_fit(self, width: int, height: int) -> None:
        """Refuse an image that cannot be enlarged as far as its objects need."""
        if self._shortfall(width, height) > self.headroom:
            zoom = self._ideal_scale(width, height) / self.headroom
            raise TooLarge(
                f"This model's objects are so small that it must enlarge an image {zoom:.2g} times, so it "
                f"takes up to {MAX_ENLARGED_PIXELS / zoom**2 / 1e6:.3g} megapixels, and this image has "
                f"{width * height / 1e6:.3g}. Cut it into parts, or scale it down if its objects are larger."
            )
        tiling.require_short_sides(width, height, self.scales(width, height)[0])

    def _ideal_scale(self, width: int, height: int) -> float:
        return min(max(self.scale, self.side / max(width, height)), MAX_ZOOM)

    def _shortfall(self, width: int, height: int) -> float:
        """How many times coarser than its ideal the finest level is."""
        return max(self._ideal_scale(width, height) / _max_scale(width, height), 1)


def _max_scale(width: int, height: int) -> float:
    """An image's own pixels are always affordable: the limit on images bounds those."""
    return max(math.sqrt(MAX_ENLARGED_PIXELS / (width * height)), 1)


def _zoom_for(photos: Sequence[Boxes]) -> float:
    """The scale that gives the median object `TYPICAL_SIZE`, or a larger one if that would lose some.

    Small and thin objects need more, and so do concentric ones, which must be found at different levels.
    """
    extents = boxes.extents(np.concatenate(photos))
    small, median = np.percentile(extents.max(1), [SMALL_PERCENTILE, 50])
    for_thin = min(MIN_THICKNESS / np.median(extents.min(1)), MAX_SIZE / SMALL_MARGIN / median)
    holders = np.concatenate([_holders(xyxy[:MAX_COMPARED]) for xyxy in photos])
    for_concentric = PARTED_SIZE / np.median(holders) if len(holders) >= MIN_CONCENTRIC * len(extents) else 0
    return float(np.max([TYPICAL_SIZE / median, SMALL_MARGIN * MIN_SIZE / small, for_thin, for_concentric]))


def _holders(xyxy: Boxes) -> Floats:
    """The longer side of each object that has another near its centre."""
    offsets = np.abs(boxes.centres(xyxy)[:, None] - boxes.centres(xyxy)) / boxes.extents(xyxy)
    holds = (boxes.nesting(xyxy) & (offsets.max(2) < CONCENTRIC)).any(0)
    return np.asarray(boxes.extents(xyxy[holds]).max(1))
