"""Colour spaces that HEIC and AVIF files give as code points (`nclx`; ITU-T H.273), and not as a profile."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

D65 = 0.3127, 0.329
SRGB = (0.64, 0.33), (0.3, 0.6), (0.15, 0.06)
P3 = (0.68, 0.32), (0.265, 0.69), (0.15, 0.06)
BT2020 = (0.708, 0.292), (0.17, 0.797), (0.131, 0.046)
PRIMARIES = {9: BT2020, 11: P3, 12: P3}  # the others are sRGB's, or those of old television, which are near
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
PQ, HLG = 16, 18
PQ_WHITE, HLG_WHITE = 0.58, 0.75  # the signal of diffuse white (ITU-R BT.2408)
KNEE = 0.75  # of diffuse white. Brighter light is rolled off
TABLE_SIDE = 52  # a node at every fifth level


class CodePoints(NamedTuple):
    primaries: int
    transfer: int


def of_avif(file: bytes) -> CodePoints | None:
    """Pillow does not tell them. The primary image's properties come first."""
    header = file[: file.find(b"mdat")]
    at = header.find(b"colrnclx") + 8
    return CodePoints(*(int.from_bytes(header[i : i + 2]) for i in (at, at + 2))) if at >= 8 else None


def to_srgb(image: Image.Image, space: CodePoints | None) -> Image.Image:
    """An RGB or RGBA image. The curves of television count as sRGB's, as they do in browsers."""
    if space and (space.primaries in PRIMARIES or space.transfer in (*GAMMAS, PQ, HLG)):
        return image.filter(_table(space))
    return image


@lru_cache(8)
def _table(space: CodePoints) -> ImageFilter.Color3DLUT:
    light = _linear(np.linspace(0, 1, TABLE_SIDE), space.transfer)
    if is_hdr := space.transfer in (PQ, HLG):
        light /= _linear(np.array(PQ_WHITE if space.transfer == PQ else HLG_WHITE), space.transfer)
    nodes = np.stack(np.meshgrid(light, light, light, indexing="ij")[::-1], -1)  # red changes fastest
    rgb = nodes @ np.linalg.solve(_to_xyz(SRGB), _to_xyz(PRIMARIES.get(space.primaries, SRGB))).T
    if is_hdr:
        rgb = np.where(rgb > KNEE, KNEE + (1 - KNEE) * np.tanh((rgb - KNEE) / (1 - KNEE)), rgb)
    rgb = rgb.clip(0, 1)
    encoded = np.where(rgb < 0.0031308, 12.92 * rgb, 1.055 * rgb ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(TABLE_SIDE, encoded.astype(np.float32))


def _linear(signal: np.ndarray, transfer: int) -> np.ndarray:
    if transfer == PQ:  # SMPTE ST 2084
        root = signal ** (1 / 78.84375)
        return np.asarray((np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** 6.277395)
    if transfer == HLG:  # ITU-R BT.2100, with the system gamma of a display of 1,000 nits
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.asarray(np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2)
    if transfer in GAMMAS:
        return np.asarray(signal ** GAMMAS[transfer])
    return np.asarray(np.where(signal < 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4))


def _to_xyz(primaries: tuple[tuple[float, float], ...]) -> np.ndarray:
    columns = np.array([(x / y, 1, (1 - x - y) / y) for x, y in (*primaries, D65)]).T
    return np.asarray(columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3]))
