"""Which crops of a boxed photo `deep` trains on. Cells are costly, so most are close-ups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core import boxes, sampling
from foveate.core.arrays import Floats, Pixels
from foveate.core.deep.dinov2 import CELL
from foveate.core.deep.grid_pyramid import MAX_SIZE
from foveate.core.examples import Example
from foveate.core.imaging import images
from foveate.core.synthesis.augmentation import Affine, relit, sometimes_grey, tilt

WIDE_SIDE = 36  # cells, as all sizes here
CLOSE_SIDES = (12, 16, 20, 24)  # few, so that crops can be stacked, and multiples of the head's stride
COARSE_SIDES = (8, 8, 12)
MARGIN = 1.3
ZOOM, TILT_DEGREES, STRETCH = 0.2, 5, 0.05  # standard deviations
TURNED, RESIZED, COARSE = 0.6, 0.2, 0.1  # fractions of the close crops
MAX_RESIZED = 3
THUMBNAIL_SIDE, MAX_COMPARED = 12, 600
TURN_TOLERANCE = 1.1  # 1 if objects lie every way alike; a needless turn costs more than a missing one


@dataclass(frozen=True)
class AugmentationPolicy:
    """Whether the objects may be mirrored and rotated, and their sizes in cells, as the examples show."""

    mirror: bool
    turn: bool
    sizes: Sequence[float]
    recolour: bool = False  # for tight crops

    def allow(self, matrix: NDArray[np.float64]) -> bool:
        """Whether a crop with this `Affine.matrix` is mirrored or rotated only if the objects may be."""
        is_mirrored = np.linalg.det(matrix[:, :2]) < 0
        is_turned = matrix[1, 1] < abs(matrix[1, 0])
        return bool((self.mirror or not is_mirrored) and (self.turn or not is_turned))


def wide(photo: Example, density: float, rng: Generator) -> Affine:
    """The photo as detection sees it, or as much of that as one tile holds."""
    grid = np.maximum(np.rint(np.multiply(photo.size, density)), 1)
    shown = np.minimum(grid, WIDE_SIDE).astype(int)
    return Affine(np.c_[np.diag(grid / photo.size), -rng.integers(grid - shown + 1)], tuple(shown.tolist()))


def close(photo: Example, box: Floats, density: float, policy: AugmentationPolicy, rng: Generator) -> Affine:
    """A crop around one box: mostly at about `density` cells a pixel, else at the size of another object."""
    length, draw = float(boxes.extents(box).max()), rng.random()
    if draw < COARSE:  # as a coarser level sees an object that is much larger than the examples
        side = int(rng.choice(COARSE_SIDES))
        density = side * rng.uniform(0.45, 1) / length
    else:
        if draw < COARSE + RESIZED and policy.sizes:  # cut-outs say nothing of size
            density *= np.clip(rng.choice(policy.sizes) / length / density, 1 / MAX_RESIZED, MAX_RESIZED)
        density = min(density * np.exp(rng.normal(0, ZOOM)), 1.4 * MAX_SIZE / length)
        side = next((side for side in CLOSE_SIDES if side >= MARGIN * length * density), CLOSE_SIDES[-1])
    half_side, size = side / 2 / density, np.array(photo.size)
    middle = boxes.centres(box) + rng.uniform(-1, 1, 2) * np.maximum(half_side - 0.4 * boxes.extents(box), 0)
    middle = np.clip(middle, np.minimum(half_side, size - half_side), np.maximum(half_side, size - half_side))
    degrees, quarter_turns = tilt(photo.xyxy, TILT_DEGREES, rng), rng.integers(1, 4)
    degrees += 90 * quarter_turns * (policy.turn and rng.random() < TURNED)
    return Affine.random(middle, side, density, degrees, STRETCH, policy.mirror, rng)


def render(affine: Affine, pixels: Pixels, size: tuple[int, int], rng: Generator) -> Pixels:
    """The crop's pixels, from those of a photo of full `size`. Beyond the photo is the colour of its rim."""
    zoom = CELL * np.sqrt(abs(np.linalg.det(affine.matrix[:, :2])))
    pixels = images.fit(pixels, max(1, round(max(size) * zoom)))
    rgb = affine.warp(pixels, size, np.median(pixels[[0, -1]], (0, 1)).tolist(), CELL)
    return relit(sometimes_grey(rgb, rng), rng)


def are_turned(objects: Sequence[tuple[Pixels, int]], rng: Generator) -> bool:
    """Whether objects lie every way, as cards and cells do, and do not stand, as people and arrows do.

    They do if a quarter turn leaves an object about as like the others of its label as it was.
    """
    chosen = sampling.shuffled(objects, rng)[:MAX_COMPARED]
    labels = np.array([label for _, label in chosen])
    kin = (labels[:, None] == labels) & ~np.eye(len(labels), dtype=bool)
    if not kin.any():
        return False
    small = np.array([images.resize(pixels, (THUMBNAIL_SIDE,) * 2)[..., :3].mean(2) for pixels, _ in chosen])
    small = (small - small.mean((1, 2), keepdims=True)) / (small.std((1, 2), keepdims=True) + 1)
    shapes = np.log([pixels.shape[1] / pixels.shape[0] for pixels, _ in chosen])
    plain, turned = (
        np.c_[each.reshape(len(small), -1) / THUMBNAIL_SIDE, sign * shapes]
        for each, sign in ((small, 1), (np.rot90(small, axes=(1, 2)), -1))
    )
    norms = (plain * plain).sum(1)
    before, after = (
        np.sqrt(np.where(kin, norms[:, None] + norms - 2 * view @ plain.T, np.inf).min(1).clip(1e-2))
        for view in (plain, turned)
    )
    compared = kin.any(1)
    return bool(np.median(after[compared] / before[compared]) < TURN_TOLERANCE)
