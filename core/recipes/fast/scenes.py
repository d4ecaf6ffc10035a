"""A training scene: a square image at attention's resolution, and the objects that should be found in it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core import boxes
from foveate.core.arrays import Indices, Pixels
from foveate.core.boxes import Boxes
from foveate.core.fast.pyramid import MAX_SIZE, MIN_SIZE, STEP, TYPICAL_SIZE
from foveate.core.sampling import any_of
from foveate.core.synthesis.copy_paste import InstanceMap

SCENE_SIDE = 256
SMALL_SIDES, SMALL_FRACTION = (32, 64, 64, 128), 0.15
MIN_SHOWN = 0.6  # an object cut by the frame counts as one if this much of its box is left
# Sizes this far out of a level's range are still taught as objects, and this far as neither. What is too
# small must soon be background, or each coarser level would point again at the finer one's objects.
KEPT, IGNORED_ABOVE, IGNORED_BELOW = 1.15, 1.5, 1.25
CROWDS, GIANTS, SPECKLED = 0.12, 0.08, 0.1  # fractions of the pasted scenes
MAX_PER_CROWD, MAX_SPECKS = 24, 16


@dataclass(frozen=True, eq=False)
class Scene:
    """`sources` has the id of each object's example. `ignored` boxes are neither object nor background."""

    rgb: Pixels
    instances: InstanceMap
    xyxy: Boxes
    label_ids: Indices
    sources: list[str]
    ignored: Boxes

    def in_range(self) -> Scene:
        """Keep only the objects that this pyramid level should find, as FCOS assigns sizes to levels.

        Those cut off or nearly in range become ignore regions. The rest are background here.
        """
        inside = boxes.clip(self.xyxy, *self.instances.shape)
        sizes = boxes.extents(self.xyxy).max(1)
        excess = np.maximum(sizes / MAX_SIZE, MIN_SIZE / np.maximum(sizes, 1))
        kept = (excess <= KEPT) & (boxes.areas(inside) >= MIN_SHOWN * boxes.areas(self.xyxy))
        ignored = ~kept & (excess <= np.where(sizes > MAX_SIZE, IGNORED_ABOVE, IGNORED_BELOW))
        numbers = np.append(0, kept.cumsum() * kept).astype(np.uint16)
        return Scene(
            self.rgb,
            self.instances if kept.all() else numbers[self.instances],
            inside[kept],
            self.label_ids[kept],
            [self.sources[i] for i in np.flatnonzero(kept)],
            np.vstack([self.ignored, inside[ignored]]),
        )

    def is_ignored(self, xyxy: Boxes) -> NDArray[np.bool_]:
        """Which boxes lie mostly in an ignore region, and so teach nothing."""
        return np.asarray(boxes.intersections(xyxy, self.ignored).max(1, initial=0) > boxes.areas(xyxy) / 2)

    def mirrored(self) -> Scene:
        def flipped(xyxy: Boxes) -> Boxes:
            return boxes.as_boxes(xyxy[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (len(self.rgb), 0) * 2)

        rgb = np.asarray(cv2.flip(self.rgb, 1), np.uint8)
        instances = np.asarray(cv2.flip(self.instances, 1), np.uint16)
        return Scene(rgb, instances, flipped(self.xyxy), self.label_ids, self.sources, flipped(self.ignored))


def any_side(rng: Generator) -> int:
    """Mostly the full size, and sometimes as small as the top level of a pyramid."""
    return any_of(SMALL_SIDES, rng) if rng.random() < SMALL_FRACTION else SCENE_SIDE


def any_size(rng: Generator) -> float:
    """The longer side of an object within a level's range, most often a typical one."""
    return float(np.exp(rng.triangular(*np.log([MIN_SIZE / KEPT, TYPICAL_SIZE, MAX_SIZE * KEPT]))))


def sizes(side: int, rng: Generator) -> tuple[list[float], bool]:
    """The objects to paste in one scene, and whether they are a crowd of one size.

    A small scene stands for the top of the pyramid, where an object may fill the frame. The finer level's
    objects are specks.
    """

    def specks() -> list[float]:
        return [any_size(rng) / STEP for _ in range(rng.integers(MAX_SPECKS))]

    if side < SCENE_SIDE:
        large = [min(any_size(rng), side * rng.uniform(0.8, 1)) for _ in range(rng.integers(2))]
        return large + specks(), False
    draw = rng.random()
    if draw < CROWDS:
        size = any_size(rng)
        return (size * rng.uniform(0.9, 1.1, min(MAX_PER_CROWD, int((side / size) ** 2)))).tolist(), True
    mix = sorted((any_size(rng) for _ in range(rng.integers(4, 13))), reverse=True)
    if draw < CROWDS + GIANTS:
        return [MAX_SIZE * rng.uniform(IGNORED_ABOVE, 3), *mix[-3:]], False
    return mix[::2] + specks() if draw < CROWDS + GIANTS + SPECKLED else mix, False
