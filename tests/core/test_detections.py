from dataclasses import replace

import numpy as np

from foveate.core import sampling
from foveate.core.detections import Detections


def test_every_array_follows_its_box_when_detections_are_cut_sorted_and_joined():
    rows = np.arange(5, dtype=np.float32)
    windows = Detections.windows(rows.repeat(4), rows, features=rows[:, None] * 10)
    found = replace(windows, scores=rows[:, None] * 100, label_ids=np.arange(5), names=tuple("abcde"))
    again = Detections.joined([found[3:], found[:0], found[rows < 2]]).by_confidence()
    assert again.labels == ["e", "d", "b", "a"]
    assert [each[:, 0].tolist() for each in (again.xyxy, again.features / 10, again.scores / 100)] == [
        [4, 3, 1, 0]
    ] * 3


def test_a_round_robin_is_balanced_in_any_first_part_and_drops_nothing():
    assert list(sampling.round_robin([[0, 1, 2], [], [3], [4, 5]])) == [0, 3, 4, 1, 5, 2]
    order = list(sampling.round_robin(["aaaa", "bb", "ccc"], np.random.default_rng(0)))
    assert [sorted(order[:3]), sorted(order[3:6]), sorted(order[6:])] == [
        list("abc"),
        list("abc"),
        list("aac"),
    ]
