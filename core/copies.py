"""Recognises copies of one picture that were mirrored, turned by any angle, resized or saved again.

In polar coordinates about its centre, turning a picture shifts it along the angle and mirroring reverses it.
So the Fourier transform along the angle gives the correlation at every turn at once.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.core.arrays import Floats, Indices
from foveate.core.images import Picture

SIDE = 48
RINGS, SPOKES, HARMONICS = 10, 64, 20
REACH = 1.7  # radii of gyration; a disc ends at 1.41 and a rod at 1.73
TURNS = 256  # angles at which two pictures are compared
CANDIDATES = 12  # copies beyond these are still joined, through one another
SAME = 0.98  # the least correlation of two copies
ROWS_AT_ONCE = 256

Fingerprint = NDArray[np.complex64]
"""`(4 × RINGS, HARMONICS)`, of length 1."""


def fingerprint(picture: Picture) -> Fingerprint:
    """A cut-out is taken about its centre of mass and at its own size; any other picture as it is framed."""
    planes = cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2RGBA)
    height, width = planes.shape[:2]
    centre, reach = np.array([width - 1, height - 1]) / 2, np.array([width, height]) / 2
    if picture.alpha is not None and (mass := cv2.moments(picture.alpha))["m00"]:
        planes[..., 3] = picture.alpha // 2  # outlines alone are alike too often
        centre = np.array([mass["m10"], mass["m01"]]) / mass["m00"]
        reach = np.full(2, REACH * np.sqrt((mass["mu20"] + mass["mu02"]) / mass["m00"]) + 0.5)
    # Averaging to a fixed scale first blurs every copy alike, whatever its size.
    size = np.clip(np.round(SIDE / 2 / reach * (width, height)), 1, 8 * SIDE).astype(int)
    small = cv2.GaussianBlur(cv2.resize(planes, tuple(size), interpolation=cv2.INTER_AREA), (3, 3), 0)
    points = (centre + 0.5 + _polar_grid() * reach) * size / (width, height) - 0.5
    border = cv2.BORDER_REPLICATE if picture.alpha is None else cv2.BORDER_CONSTANT
    polar = cv2.remap(small, points.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=border)
    spectrum = np.fft.rfft(polar.astype(np.float32).transpose(2, 0, 1))[..., :HARMONICS]
    spectrum[..., 0] -= spectrum[..., 0].mean(1, keepdims=True)
    spectrum[..., 0] /= 2  # what all turns share says little: any two discs agree in it
    spectrum = (spectrum * np.sqrt(np.arange(1, RINGS + 1))[:, None]).reshape(-1, HARMONICS)
    return np.asarray(spectrum / max(float(np.linalg.norm(spectrum)), 1.0), np.complex64)


def correlation(a: Fingerprint, b: Fingerprint) -> Floats:
    """The correlation of stacks of fingerprints, pair by pair, at the best turn with or without mirroring."""
    cross = np.stack([np.einsum("nrh,nrh->nh", a, b.conj()), np.einsum("nrh,nrh->nh", a, b)])
    return np.asarray((cross.view(np.float32) @ _turns()).max((0, 2), initial=0))


def pairs(prints: Fingerprint) -> Indices:
    """The `(n, 2)` pairs in a stack of fingerprints that are copies of each other."""
    magnitudes = np.abs(prints).reshape(len(prints), -1)
    count = min(CANDIDATES, len(prints))
    found = []
    for start in range(0, len(prints), ROWS_AT_ONCE):
        # Magnitudes ignore the turn, and their product bounds the correlation from above.
        bound = magnitudes[start : start + ROWS_AT_ONCE] @ magnitudes.T
        np.fill_diagonal(bound[:, start:], 0)
        nearest = np.argpartition(-bound, count - 1)[:, :count]
        rows, ranks = np.nonzero(np.take_along_axis(bound, nearest, 1) >= SAME)
        both = np.stack([rows + start, nearest[rows, ranks]], 1)
        found.append(both[correlation(prints[both[:, 0]], prints[both[:, 1]]) >= SAME])
    return np.concatenate(found)


@cache
def _polar_grid() -> Floats:
    """`(RINGS, SPOKES, 2)` points in the unit disc."""
    angles = np.linspace(0, 2 * np.pi, SPOKES, endpoint=False)
    radii = (np.arange(RINGS) + 0.5) / RINGS
    return np.asarray(radii[:, None, None] * np.stack([np.cos(angles), np.sin(angles)], 1), np.float32)


@cache
def _turns() -> Floats:
    """Takes a cross spectrum, as real and imaginary parts in turn, to the correlation at each angle."""
    phases = np.outer(np.arange(HARMONICS), np.linspace(0, 2 * np.pi, TURNS, endpoint=False))
    return np.stack([np.cos(phases), np.sin(phases)], 1).reshape(-1, TURNS).astype(np.float32)
