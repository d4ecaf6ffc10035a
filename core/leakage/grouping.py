"""Which examples are not independent of each other: copies of one picture, and frames that overlap."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foveate.core import boxes, parallel
from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.examples import Example
from foveate.core.leakage import near_duplicates, overlap
from foveate.core.leakage.components import components, end_to_end
from foveate.core.leakage.overlap import OverlapGraph
from foveate.core.synthesis.sprites import Sprite

ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{16,}")
LAYOUT_SLACK = 0.02  # of the image's side
MAX_BLOCK = 0.25  # of the examples; a longer video is cut, so that a part of it can be held out


@dataclass(frozen=True, eq=False)
class Grouping:
    """Three numbers for each example, from the finest grouping to the coarsest.

    Copies of one picture share a number in `sources`. A frame and those that overlap it share one in
    `groups`, and count as one sample. A stretch of a video shares one in `blocks`, and is held out whole.
    """

    sources: Indices
    groups: Indices
    blocks: Indices
    overlaps: OverlapGraph | None = None

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        thumbnails = parallel.map(_thumbnails, examples)
        sources = _sources(examples, [unrolled for unrolled, _ in thumbnails])
        overlaps = OverlapGraph(examples, np.array([histogram for _, histogram in thumbnails]))
        grouping = cls(sources, sources.copy(), sources.copy(), overlaps)
        if len(overlaps.links):
            grouping._join_frames(overlaps.links)
        return grouping

    @classmethod
    def of_sources(cls, sources: Indices) -> Self:
        """The grouping that knows of no overlap."""
        return cls(sources, sources, sources)

    def related(self, indices: Indices) -> NDArray[np.bool_]:
        """For each example, whether it is one of these, a copy of one, or a frame that overlaps one."""
        is_copy = np.isin(self.sources, self.sources[indices])
        if not self.overlaps:
            return is_copy
        return is_copy | np.isin(
            self.sources, self.sources[self.overlaps.overlapping(np.flatnonzero(is_copy))]
        )

    def _join_frames(self, links: Indices) -> None:
        """Walk each video from one end to the other, and fill in `groups` and `blocks`."""
        videos, is_free = components(links, len(self.sources)), np.ones(len(self.sources), bool)
        first = room = 0
        for frame in end_to_end(links, len(self.sources)).tolist():
            if is_free[frame]:
                members = np.flatnonzero(self.related(np.array([frame])) & is_free)
                if videos[frame] != videos[first] or len(members) > room:
                    first, room = frame, math.ceil(MAX_BLOCK * len(self.sources))
                self.groups[members], self.blocks[members] = self.sources[frame], self.sources[first]
                is_free[members], room = False, room - len(members)


def _sources(examples: Sequence[Example], unrolled: Sequence[Pixels]) -> Indices:
    links: list[tuple[int, int]] = []
    first_named: dict[object, int] = {}
    alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for i, example in enumerate(examples):
        links.append((i, first_named.setdefault(_source_name(example), i)))
        alike[tuple(sorted(example.labels))].append(i)
    for members in alike.values():
        both = near_duplicates.pairs(np.stack([unrolled[i] for i in members]))
        # Frames of a fixed camera are alike too, but their objects lie elsewhere.
        layouts = np.stack([_layout(examples[i]) for i in members])
        agree = (np.abs(layouts[both[:, 0]] - layouts[both[:, 1]]) <= LAYOUT_SLACK).all(1)
        links += np.take(members, both[agree]).tolist()
    return components(np.array(links, np.int64).reshape(-1, 2), len(examples))


def _thumbnails(example: Example) -> tuple[Pixels, Floats]:
    """What copies are known by, and what likely overlaps are."""
    if example.kind == "cutout":
        pixels = Sprite.of(example, 0).rgba  # learning needs it next, so it is decoded once for both
    else:
        pixels = example.picture(lambda *size: 2 * near_duplicates.SIDE / min(size)).rgb
    return near_duplicates.unrolled(pixels), overlap.colour_histogram(pixels)


def _source_name(example: Example) -> object:
    """Roboflow names the copies that it makes after their source; class folders may each have a `1.jpg`."""
    if copy := ROBOFLOW_COPY.fullmatch(PurePosixPath(example.name).stem):
        return copy[1], () if example.kind == "photo" else example.labels
    return example.id


def _layout(example: Example) -> Floats:
    """How far each object is from the centre, which mirroring and turning leave alone."""
    offsets = boxes.centres(example.xyxy) / example.size - 0.5
    return np.asarray(np.sort(np.linalg.norm(offsets, axis=1)), np.float32)
