"""Recognises copies of one picture that were mirrored, turned by any angle, resized or saved again.

In polar coordinates about its centre, turning a picture shifts it along the angle and mirroring reverses it.
So the Fourier transform along the angle gives the correlation at every turn at once.
"""

import math
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from foveate.core.arrays import Floats, Indices, Pixels

SIDE = 48
RINGS, SPOKES, HARMONICS = 10, 64, 20
RADIUS = 1.7  # radii of gyration; a disc ends at 1.41 and a rod at 1.73
TURNS = 256  # angles at which two pictures are compared
CANDIDATES = 12  # copies beyond these are still joined, through one another
SAME = 0.98  # the least correlation of two copies
ROWS_AT_ONCE = 256
LOOKAHEAD = 2048  # up to this many pictures, all pairs are compared; beyond it, time grows only linearly

Spectra = NDArray[np.complex64]
"""`(n, HARMONICS, 4 × RINGS)`, each of length 1."""


def unrolled(pixels: Pixels) -> Pixels:
    """Resample a picture in polar coordinates, `(RINGS, SPOKES, 4)`.

    An RGBA cut-out is taken about its centre of mass and at its own size, and an RGB picture as it is framed.
    """
    height, width, channels = pixels.shape
    x, y, radius_x, radius_y = (width - 1) / 2, (height - 1) / 2, width / 2, height / 2
    if channels == 4 and (mass := cv2.moments(cv2.extractChannel(pixels, 3)))["m00"]:
        x, y = mass["m10"] / mass["m00"], mass["m01"] / mass["m00"]
        radius_x = radius_y = RADIUS * math.sqrt((mass["mu20"] + mass["mu02"]) / mass["m00"]) + 0.5
    # Averaging to a fixed scale first blurs every copy alike, whatever its size.
    size = [min(max(round(SIDE / 2 * radii), 1), 8 * SIDE) for radii in (width / radius_x, height / radius_y)]
    small = cv2.GaussianBlur(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), (3, 3), 0)
    across, down = size[0] / width, size[1] / height
    placing = [[radius_x * across, 0, (x + 0.5) * across - 0.5], [0, radius_y * down, (y + 0.5) * down - 0.5]]
    points = cv2.transform(_polar_grid(), np.array(placing))
    border = cv2.BORDER_CONSTANT if channels == 4 else cv2.BORDER_REPLICATE
    polar = cv2.remap(small, points, None, cv2.INTER_LINEAR, borderMode=border)
    return np.asarray(polar if channels == 4 else cv2.cvtColor(polar, cv2.COLOR_RGB2RGBA), np.uint8)


def pairs(pictures: Pixels) -> Indices:
    """The `(n, 2)` pairs in a stack of `unrolled` pictures that are copies of each other."""
    starts = range(0, len(pictures), ROWS_AT_ONCE)
    spectra = np.concatenate([_spectra(pictures[start : start + ROWS_AT_ONCE]) for start in starts])
    # Magnitudes ignore the turn. So copies lie close together in the order of their sum,
    # and the product of two pictures' magnitudes bounds their correlation from above.
    magnitudes = np.abs(spectra).reshape(len(spectra), -1)
    order = np.argsort(magnitudes.sum(1), kind="stable")
    magnitudes = magnitudes[order]
    found = []
    for start in starts:
        ahead = magnitudes[start : start + ROWS_AT_ONCE + LOOKAHEAD]
        bound = np.triu(ahead[:ROWS_AT_ONCE] @ ahead.T, 1)
        nearest = np.argpartition(-bound, min(CANDIDATES, len(ahead)) - 1)[:, :CANDIDATES]
        rows, ranks = np.nonzero(np.take_along_axis(bound, nearest, 1) >= SAME)
        both = order[start + np.stack([rows, nearest[rows, ranks]], 1)]
        found.append(both[_correlation(spectra[both[:, 0]], spectra[both[:, 1]]) >= SAME])
    return np.concatenate(found)


def _spectra(pictures: Pixels) -> Spectra:
    weights = np.sqrt(np.arange(1, RINGS + 1, dtype=np.float32))[:, None]  # outer rings cover more
    planes = pictures * np.array([1, 1, 1, 0.5], np.float32)  # outlines alone are alike too often
    spectra = np.fft.rfft(planes.transpose(0, 2, 1, 3), axis=1)[:, :HARMONICS]
    spectra[:, 0] -= spectra[:, 0].mean(1, keepdims=True)
    spectra[:, 0] /= 2  # what all turns share says little: any two discs agree in it
    flat = (spectra * weights).reshape(len(pictures), -1)
    flat /= np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1)
    return np.asarray(flat.reshape(len(pictures), HARMONICS, -1), np.complex64)


def _correlation(a: Spectra, b: Spectra) -> Floats:
    """Pair by pair, at the best turn with or without mirroring."""
    cross = np.stack([np.vecdot(b, a), np.vecdot(b.conj(), a)])
    return np.asarray((cross.view(np.float32) @ _turns()).max((0, 2), initial=0))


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
