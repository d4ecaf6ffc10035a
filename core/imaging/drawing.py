"""Pictures for people: detections on their image, and how attention saw it."""

import math
import re
import threading
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from foveate.core.arrays import Floats, Pixels
from foveate.core.detections import AttentionMaps, Detections
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture

Colour = tuple[int, int, int]

PALETTE: tuple[Colour, ...] = (  # all light enough to carry black text
    (255, 99, 99), (255, 170, 51), (250, 225, 60), (150, 225, 70), (50, 215, 150), (60, 215, 235),
    (110, 170, 255), (180, 150, 255), (240, 130, 240), (255, 160, 190), (215, 185, 140), (205, 215, 225),
)  # fmt: skip
INK, PAPER = (0, 0, 0), (235, 235, 235)
WINDOW, MAXIMUM, CENTROID = PALETTE[4], PALETTE[2], PALETTE[0]
PANEL_SIDE, PANEL_GAP = 512, 4
MAX_TAG = 40  # characters

PLAIN_TEXT = re.compile(
    "[ -~\u00a0-\u017e\u0400-\u045f…]*"
)  # Latin and Cyrillic, which OpenCV's own font has
UNIFONT = Path(__file__).parents[1] / "fonts" / "unifont.otf.gz"  # every living script, in one megabyte
UNIFONT_SIZE = 16  # its glyphs are bitmaps, sharp at multiples of this
TYPESETTING = threading.Lock()  # a font face holds its current size


def draw_detections(picture: Picture, detections: Detections) -> Pixels:
    """Boxes with their labels, on a copy of `picture.rgb`."""
    canvas = picture.rgb.copy()
    height, width = canvas.shape[:2]
    unit = max(1.0, math.sqrt(width * height) / 512)
    corners = (detections.xyxy / np.tile(picture.zoom, 2)).round().astype(int)
    colours = [_colour(i) for i in detections.label_ids]
    for box, colour in zip(corners.tolist(), colours, strict=True):
        _frame(canvas, box, colour, round(2 * unit))
    tags = zip(corners.tolist(), colours, detections.labels, detections.confidence, strict=True)
    for (left, top, right, _), colour, label, confidence in reversed(list(tags)):  # the surest ends on top
        size = min(max(9, (right - left) / 4), 13 * unit)
        _tag(canvas, f"{_shortened(label)} {confidence:.2f}", left, top, colour, round(size))
    return canvas


def draw_attention_maps(picture: Picture, seen: AttentionMaps) -> Pixels:
    """A sheet of panels: each map, then the image with its maxima, centroids and windows."""
    height, width = picture.rgb.shape[:2]
    zoom = PANEL_SIDE / max(width, height)
    image = images.resize(picture.rgb, (max(1, round(width * zoom)), max(1, round(height * zoom)))).copy()
    panels = {name: _heat(values, image) for name, values in seen.maps.items()}
    for box in (seen.windows.xyxy * zoom).round().astype(int).tolist():
        _frame(image, box, WINDOW, 2)
    for points, colour, radius in ((seen.centroids, CENTROID, 5), (seen.maxima, MAXIMUM, 2)):
        for point in (points * zoom).round().astype(int).tolist():
            cv2.circle(image, point, radius + 1, INK, cv2.FILLED, cv2.LINE_AA)
            cv2.circle(image, point, radius, colour, cv2.FILLED, cv2.LINE_AA)
    for name, panel in panels.items():
        _tag(panel, name, 0, 0, PAPER, 15)
    left = 0
    for name, colour in (("maxima", MAXIMUM), ("centroids", CENTROID), ("windows", WINDOW)):
        left = _tag(image, name, left, 0, colour, 15)
    return sheet([*panels.values(), image])


def sheet(panels: list[Pixels], columns: int | None = None) -> Pixels:
    """Images of one size in a grid."""
    columns = columns or (len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels))))
    cells = [*panels, *[np.zeros_like(panels[0])] * (-len(panels) % columns)]
    padded = [np.pad(cell, ((0, PANEL_GAP), (0, PANEL_GAP), (0, 0))) for cell in cells]
    rows = [np.hstack(padded[start : start + columns]) for start in range(0, len(padded), columns)]
    return np.ascontiguousarray(np.vstack(rows)[:-PANEL_GAP, :-PANEL_GAP])


def _colour(label_id: int) -> Colour:
    return PALETTE[label_id * 5 % len(PALETTE)]  # steps of five keep neighbouring labels apart in hue


def _shortened(label: str) -> str:
    return label if len(label) <= MAX_TAG else label[: MAX_TAG - 1] + "…"


def _frame(canvas: Pixels, box: list[int], colour: Colour, thickness: int) -> None:
    left, top, right, bottom = box
    for inset in range(thickness):
        cv2.rectangle(canvas, (left + inset, top + inset), (right - 1 - inset, bottom - 1 - inset), colour)


def _tag(canvas: Pixels, text: str, left: int, bottom: int, colour: Colour, size: int) -> int:
    """Text on a plate above a point, moved into the picture if need be. Returns the plate's right edge."""
    plain = bool(PLAIN_TEXT.fullmatch(text))
    size = size if plain else max(UNIFONT_SIZE, round(size / UNIFONT_SIZE) * UNIFONT_SIZE)
    margin, height = max(2, size // 4), round(size * 1.4)
    with TYPESETTING:
        font = _font(plain)
        width = cv2.getTextSize((0, 0), text, (0, 0), font, size, 500)[2] + 2 * margin
        left, top = max(0, min(left, canvas.shape[1] - width)), max(0, bottom - height)
        cv2.rectangle(canvas, (left, top), (left + width - 1, top + height - 1), colour, cv2.FILLED)
        cv2.putText(canvas, text, (left + margin, top + round(size * 1.05)), INK, font, size, 500)
    return left + width


@cache
def _font(plain: bool) -> cv2.FontFace:
    return cv2.FontFace("sans" if plain else str(UNIFONT))


def _heat(values: Floats, image: Pixels) -> Pixels:
    """A map in false colour, through which the image shows faintly."""
    levels = images.resize(
        np.rint(values.clip(0, 1) * 255).astype(np.uint8), (image.shape[1], image.shape[0])
    )
    heat = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
    return np.asarray(cv2.addWeighted(heat, 0.82, image, 0.18, 0), np.uint8)
