"""Finds the frames that overlap among many examples, as those of a video do, without matching every pair."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress, pairwise

import cv2
import numpy as np

from foveate.core import parallel
from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.examples import Example
from foveate.core.leakage import registration
from foveate.core.leakage.components import components

MAX_HELD_FRAMES = 2048  # whose keypoints are kept, which is 50 MB
COLOUR_BINS = 6  # along each of red, green and blue
MIN_SIMILARITY = 0.85  # Bhattacharyya's coefficient of the colours of two frames that are worth matching
CANDIDATES = 3  # the most similar frames that each is matched with, beside the next by name
ROUNDS = 3  # of asking; each about halves the number of pieces that a video is in
ROWS_AT_ONCE = 256


class OverlapGraph:
    """Links each frame to some of those that overlap it: enough to join a video, in about linear time."""

    def __init__(self, examples: Sequence[Example], histograms: Floats) -> None:
        """`histograms` has the `colour_histogram` of each example. Cut-outs are never linked."""
        self._examples = examples
        self._keypoints = lru_cache(MAX_HELD_FRAMES)(lambda i: registration.keypoints(examples[i]))
        self._verdicts: dict[tuple[int, int], bool] = {}
        self._neighbours: dict[int, list[int]] = defaultdict(list)
        self.links = np.zeros((0, 2), np.int64)
        frames = [i for i, example in enumerate(examples) if example.kind != "cutout"]
        frames.sort(key=lambda i: _natural(examples[i].name))  # a video's frames are then matched in turn
        self._link(list(pairwise(frames)), histograms)
        asking = frames
        # The most similar frames are often all on one side, so pieces of a video ask again among the others.
        for _ in range(ROUNDS):
            videos = components(self.links, len(examples))
            self._link(_most_similar(asking, frames, histograms, videos), histograms)
            if not (asking := [i for i in frames if self._neighbours[i]]):
                break

    def overlapping(self, frames: Indices) -> Indices:
        """The other frames that overlap any of these.

        From each of them, links are followed for as long as the frames still overlap it, and one step more.
        """
        inside, found = set(frames.tolist()), set[int]()
        for frame in sorted(inside):
            visited, waiting = {frame}, deque([(frame, False)])
            while waiting:
                here, is_astray = waiting.popleft()
                for near in sorted(set(self._neighbours[here]) - visited - inside):
                    visited.add(near)
                    if self._overlap(frame, near):
                        found.add(near)
                        waiting.append((near, False))
                    elif not is_astray:
                        waiting.append((near, True))
        return np.array(sorted(found), np.int64)

    def _link(self, pairs: Iterable[tuple[int, int]], histograms: Floats) -> None:
        likely = [
            (a, b)
            for a, b in pairs
            if histograms[a] @ histograms[b] >= MIN_SIMILARITY
            and _share_labels(self._examples[a], self._examples[b])
        ]
        found = list(compress(likely, parallel.map(lambda pair: self._overlap(*pair), likely)))
        self.links = np.vstack([self.links, np.array(found, np.int64).reshape(-1, 2)])
        for a, b in found:
            self._neighbours[a].append(b)
            self._neighbours[b].append(a)

    def _overlap(self, a: int, b: int) -> bool:
        a, b = min(a, b), max(a, b)
        if (a, b) not in self._verdicts:
            both = self._examples[a], self._examples[b], self._keypoints(a), self._keypoints(b)
            self._verdicts[a, b] = registration.overlap(*both)
        return self._verdicts[a, b]


def colour_histogram(pixels: Pixels) -> Floats:
    """The square root of each colour's fraction, so that a dot product is Bhattacharyya's coefficient."""
    counts = cv2.calcHist([pixels], [0, 1, 2], None, [COLOUR_BINS] * 3, [0, 256] * 3).ravel()
    return np.asarray(np.sqrt(counts / counts.sum()), np.float32)


def _most_similar(
    asking: list[int], frames: list[int], histograms: Floats, videos: Indices
) -> Iterator[tuple[int, int]]:
    """Pairs each of `asking` with the frames of other `videos` that are most like it in colour."""
    colours, own_videos = histograms[frames], videos[frames]
    for start in range(0, len(asking), ROWS_AT_ONCE):
        rows = asking[start : start + ROWS_AT_ONCE]
        similarity = np.where(videos[rows, None] == own_videos, 0, histograms[rows] @ colours.T)
        nearest = np.argpartition(-similarity, min(CANDIDATES, len(frames)) - 1)[:, :CANDIDATES]
        for a, columns in zip(rows, nearest.tolist(), strict=True):
            yield from ((a, frames[column]) for column in columns if videos[a] != own_videos[column])


def _share_labels(a: Example, b: Example) -> bool:
    return a.labels == b.labels or not set(a.labels).isdisjoint(b.labels)


def _natural(name: str) -> str:
    """Sorts `frame9` before `frame10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
