"""The shapes that labelling tools draw, as polygons. Angles are clockwise on the screen, in degrees."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

ELLIPSE_CORNERS = 64
MAX_TRACED_SIDE = 1024  # a larger mask is sampled, so that a few runs cannot ask for a gigabyte


def pairs(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, np.float64).reshape(-1, 2)


def turned(offsets: np.ndarray, degrees: float) -> np.ndarray:
    """Points `(n, 2)` turned about the origin."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray(offsets @ np.array([[cos, sin], [-sin, cos]]))


def turned_box(xyxy: ArrayLike, degrees: float) -> np.ndarray:
    """The corners of a box that is turned about its centre."""
    first, last = pairs(xyxy)
    return np.asarray(
        (first + last + turned(pairs([-1, -1, 1, -1, 1, 1, -1, 1]) * (last - first), degrees)) / 2
    )


def ellipse(centre: ArrayLike, radii: ArrayLike, degrees: float = 0) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_CORNERS, endpoint=False)
    return np.asarray(centre + turned(np.stack([np.cos(angles), np.sin(angles)], 1) * radii, degrees))


def traced_runs(runs: ArrayLike, width: int, height: int) -> tuple[np.ndarray, ...]:
    """The outline of a run-length encoded mask, along its pixels' edges.

    The runs go along the rows, and begin with background. Runs that do not fit the mask give no outline.
    """
    lengths = np.asarray(runs, np.float64)
    if not (
        0 < width * height < 2**53 and width > 0 and (lengths >= 0).all() and lengths.sum() <= width * height
    ):
        return ()
    ends = lengths.astype(np.int64).cumsum()
    first, last = ends[:-1:2], ends[1::2] - 1
    first, last = first[first <= last], last[first <= last]
    if not len(first):
        return ()
    wraps = (first // width != last // width).any()
    start = np.array([0 if wraps else (first % width).min(), first[0] // width])
    stop = np.array([width if wraps else (last % width).max() + 1, last[-1] // width + 1])
    step = -((start - stop) // MAX_TRACED_SIDE)
    columns, rows = map(np.arange, start, stop, step, strict=True)
    run = np.searchsorted(ends, rows[:, None] * width + columns, "right")
    mask = (run % 2 == 1) & (run < len(ends))
    return tuple(np.minimum(start + polygon * step, stop).astype(np.float64) for polygon in _traced(mask))


def _traced(mask: NDArray[np.bool_]) -> list[np.ndarray]:
    """A polygon for each piece. COCO's polygons have no holes, so a slit of no width leads to each."""
    # Contours run through the centres of pixels. At twice the size, each centre rounds to its pixel's edge.
    doubled = mask.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contour[:, 0].astype(np.int64) + 1) // 2 for contour in contours]
    rings = [ring[(ring != np.roll(ring, 1, 0)).any(1)] for ring in rings]
    parents: list[int] = hierarchy[0, :, 3].tolist() if rings else []
    slits: dict[int, list[tuple[int, np.ndarray]]] = {i: [] for i, parent in enumerate(parents) if parent < 0}
    for hole, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            at = int(np.abs(rings[parent] - hole[0]).sum(1).argmin())
            slits[parent].append((at, np.concatenate([rings[parent][at : at + 1], hole, hole[:1]])))
    return [
        np.insert(
            rings[i], [at for at, slit in own for _ in slit], np.concatenate([slit for _, slit in own]), 0
        )
        if own
        else rings[i]
        for i, own in slits.items()
    ]
