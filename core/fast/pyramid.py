"""The image pyramid of `fast`, in which an object of any size has a level that suits it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core import boxes
from foveate.core.arrays import Floats
from foveate.core.errors import TooLarge
from foveate.core.examples import Example
from foveate.core.imaging import tiling

# The longer side of the objects that one level finds, in its own pixels. The ranges of neighbouring
# levels overlap, because LARGEST is more than STEP times SMALLEST.
MIN_SIZE, TYPICAL_SIZE, MAX_SIZE = 22, 60, 124
STEP = 4  # two halvings
MAX_ZOOM = 4.0
MAX_ENLARGED_PIXELS = 64_000_000  # at the finest level, which then takes a few seconds
MAX_HEADROOM = 2.0  # a typical object then spans 30 pixels, and is still found as well
SMALL_PERCENTILE, SMALL_MARGIN = 5, 1.3  # the examples' small objects stay this far above SMALLEST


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
    def for_examples(cls, examples: Sequence[Example]) -> "Pyramid":
        """The pyramid that suits the boxed photos. It never refuses an image of their size."""
        photos = [example for example in examples if example.kind == "photo" and example.labels]
        if not photos:
            return cls()
        sizes = np.concatenate([boxes.extents(photo.xyxy).max(1) for photo in photos])
        frames = np.repeat([max(photo.size) for photo in photos], [len(photo.labels) for photo in photos])
        pyramid = cls(min(_zoom_for(sizes), MAX_ZOOM), min(_zoom_for(sizes / frames), 20_000))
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


def _zoom_for(sizes: Floats) -> float:
    """The scale that gives the median object `TYPICAL_SIZE`, unless that would lose the small ones."""
    small, median = np.percentile(sizes, [SMALL_PERCENTILE, 50])
    return float(max(TYPICAL_SIZE / median, SMALL_MARGIN * MIN_SIZE / small))
