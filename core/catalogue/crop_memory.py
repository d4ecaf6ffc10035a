"""The memory of `catalogue`: each window is cut out and seen alone, by DINOv2's middle layers and by colour.

The last layer knows what kind of thing a window shows. The middle ones know which one.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from foveate.core import parallel
from foveate.core.arrays import Floats, Pixels, StoredHalves, require_shape
from foveate.core.catalogue import colours
from foveate.core.detections import Detections
from foveate.core.imaging import crops, images
from foveate.core.pretrained import dinov2
from foveate.core.pretrained.weights import DINOV2_NAME, Dinov2Name

COLUMNS, ROWS = 8, 12  # patches, whatever the shape of the window
PATCHES, DEPTH, COMPONENTS = COLUMNS * ROWS, 2 * dinov2.WIDTH, 128
DIMENSIONS = PATCHES * COMPONENTS + colours.DIMENSIONS
MIN_SALIENCE = 0.08  # a fainter window is not worth a pass of the network


class Look(NamedTuple):
    """What one crop looks like, to any model: `(PATCHES, DEPTH)` tokens, and its colour histogram."""

    tokens: StoredHalves
    histogram: Floats

    @classmethod
    def of(cls, crop: Pixels, alpha: Pixels | None = None) -> Self:
        _, patches = dinov2.network(1)(images.resize(crop, (COLUMNS * dinov2.PATCH, ROWS * dinov2.PATCH)))
        return cls(patches.reshape(PATCHES, -1)[:, :DEPTH].astype(np.float16), colours.histogram(crop, alpha))


@dataclass(frozen=True, eq=False)
class CropMemory:
    """`mean` is each patch's mean over crops from scenes, and `studio_mean` over pack shots.

    Taking off its own mean removes both what all products share and how a shop differs from a studio.
    """

    mean: StoredHalves
    studio_mean: StoredHalves
    projection: StoredHalves
    weights: Dinov2Name = DINOV2_NAME
    kind: Literal["crops"] = "crops"

    def __post_init__(self) -> None:
        require_shape("mean", self.mean, PATCHES, DEPTH)
        require_shape("studio_mean", self.studio_mean, PATCHES, DEPTH)
        require_shape("projection", self.projection, DEPTH, COMPONENTS)

    @property
    def dimensions(self) -> int:
        return DIMENSIONS

    def extract(self, image: Pixels, windows: Detections) -> tuple[Detections, Floats]:
        windows = windows[windows.confidence >= MIN_SALIENCE]
        beliefs = parallel.shared(lambda crop: self.belief(Look.of(crop)), crops.cut(image, windows.xyxy))
        return windows, np.array(beliefs, np.float32).reshape(-1, DIMENSIONS)

    def belief(self, look: Look, *, in_studio: bool = False) -> Floats:
        """The unit vector of each patch, and then the histogram."""
        centred = np.subtract(look.tokens, self.studio_mean if in_studio else self.mean, dtype=np.float32)
        patches = centred @ self._projection
        return np.append(patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-6), look.histogram)

    @cached_property
    def _projection(self) -> Floats:
        return self.projection.astype(np.float32)
