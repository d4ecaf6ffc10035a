"""Tells what the numbers after the class mean in YOLO's rows, which one row alone often cannot show.

Six numbers are a triangle, or a box with a confidence and a track id. Ten are a pentagon, or a box with
keypoints. All rows of a data set are of one kind, so they are judged together.
"""

from collections.abc import Callable, Sequence

import numpy as np

from foveate.core.datasets.geometry import pairs

SAMPLE_ROWS, SAMPLE_CORNERS = 200, 200
MARGIN = 0.1  # of a box's size, by which a keypoint may lie outside it
MIN_FITTING = 0.9  # of the rows

Values = list[float]


def geometry_of(rows: Sequence[Values], keypoints: bool) -> Callable[[Values], Values]:
    """The function that leaves of a row only its box, four numbers, or its polygon."""
    five, long = [row for row in rows if len(row) == 5], [row for row in rows if len(row) > 5]
    if keypoints or (long and _are_poses(long)):
        return lambda row: row[:4]
    id_first = bool(five) and all(row[0].is_integer() for row in five)  # as FairMOT has it
    tracked = _end_in_track_ids([row for row in long if len(row) % 2 == 0])

    def geometry(row: Values) -> Values:
        if len(row) % 2:  # the odd one is a confidence or a track id
            return row[1:] if id_first and len(row) == 5 else row[:-1]
        return row[:-2] if tracked and len(row) > 4 else row

    return geometry


def _end_in_track_ids(rows: Sequence[Values]) -> bool:
    """Whether a confidence and an id end each row. A polygon may end on the lower edge, which is 1."""
    if not rows or not all(0 < row[-2] <= 1 and row[-1] >= 1 and row[-1].is_integer() for row in rows):
        return False
    return any(row[-1] > 1 for row in rows) or (
        all(row[-2] < 1 for row in rows) and (len(rows) > 2 or len(rows[0]) == 6)
    )


def _are_poses(rows: Sequence[Values]) -> bool:
    if all(len(row) % 3 == 1 and set(row[6::3]) <= {0, 1, 2} for row in rows):  # COCO's flags of visibility
        return True
    if len({len(row) for row in rows}) > 1:
        return False
    sample = rows[:: 1 + len(rows) // SAMPLE_ROWS]
    fits = max(np.mean([_keypoints_fit(row, stride) for row in sample]) for stride in (2, 3))
    return bool(fits >= MIN_FITTING and np.mean([_is_no_outline(row) for row in sample]) >= 0.5)


def _keypoints_fit(row: Values, stride: int) -> bool:
    """Whether the keypoints lie in the box. Hidden ones stand at 0 or -1."""
    points = np.reshape(row[4 : 4 + (len(row) - 4) // stride * stride], (-1, stride))[:, :2]
    offsets = np.abs(points[(points > 0).any(1)] - row[:2])
    return len(points) > 0 and bool((offsets <= np.multiply(row[2:4], 0.5 + MARGIN)).all())


def _is_no_outline(row: Values) -> bool:
    """Read as a polygon, a pose crosses itself, or has a spike where the box's size passes for a corner."""
    corners = pairs(row[: len(row) // 2 * 2])[:SAMPLE_CORNERS]
    others = np.delete(corners, 1, 0)
    if (
        np.abs(corners[1] - corners[1].clip(others.min(0), others.max(0))).max()
        > 2 * np.ptp(others, axis=0).max()
    ):
        return True
    edges, offsets = np.roll(corners, -1, 0) - corners, corners - corners[:, None]
    sides = np.sign(edges[:, None, 0] * offsets[..., 1] - edges[:, None, 1] * offsets[..., 0])
    straddles = sides * np.roll(sides, -1, 1) < 0  # edge i has the ends of edge j on either side
    return bool((straddles & straddles.T).any())
