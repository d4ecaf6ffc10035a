"""Quick synthetic cut-outs, scenes and archives with known answers. Each label has its own shape and hue."""

import io
import json
import zipfile
from dataclasses import dataclass

import cv2
import numpy as np
import tifffile
from PIL import Image

from foveate.core import boxes, examples

LOOKS = {  # corners, the radius of every other corner, colour
    "disc": (40, 1.0, (215, 50, 45)),
    "star": (10, 0.5, (240, 205, 40)),
    "square": (4, 1.0, (45, 85, 220)),
    "triangle": (3, 1.0, (50, 190, 70)),
    "gear": (24, 0.75, (200, 70, 210)),
}
LABELS = tuple(LOOKS)[:3]


@dataclass(frozen=True)
class Scene:
    rgb: np.ndarray
    xyxy: np.ndarray
    labels: tuple[str, ...]


def cutout(label, rng, side=128):
    """An RGBA object that fills a square. Its spots make each one distinct from the others of its label."""
    corners, dent, colour = LOOKS[label]
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + rng.uniform(0, 2 * np.pi)
    points = np.stack([np.cos(angles), np.sin(angles)], 1) * np.resize([1, dent], corners)[:, None]
    points *= rng.uniform(0.8, 1, 2)
    points -= (points.min(0) + points.max(0)) / 2
    points = (points / np.abs(points).max() + 1) * (side - 1) / 2
    tint = np.clip(colour + rng.normal(0, 10, 3), 0, 255)
    rgb = np.full((side, side, 3), tint, np.uint8)
    for spot in rng.uniform(0.2, 0.8, (6, 2)) * side:
        shade = tint * rng.uniform(0.1, 0.6)
        cv2.circle(
            rgb, spot.astype(int), int(side * rng.uniform(0.05, 0.11)), shade.tolist(), -1, cv2.LINE_AA
        )
    alpha = cv2.fillPoly(
        np.zeros((side, side), np.uint8), [points.round().astype(np.int32)], 255, cv2.LINE_AA
    )
    return np.dstack([rgb * (alpha[..., None] > 0), alpha])


def ground(rng, size=(512, 512)):
    """Dull, smooth noise; `size` is width and height."""
    coarse = rng.normal(110, 22, (12, 12, 1)) + rng.normal(0, 10, (12, 12, 3))
    return cv2.resize(coarse.clip(0, 255).astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)


def paste(rgb, rgba, left, top):
    """Blend a cut-out into an image, and return its tight box."""
    patch, alpha = rgb[top : top + rgba.shape[0], left : left + rgba.shape[1]], rgba[..., 3:] / 255
    patch[:] = np.rint(rgba[..., :3] * alpha + patch * (1 - alpha))
    x, y, width, height = cv2.boundingRect((rgba[..., 3] > 16).astype(np.uint8))
    return left + x, top + y, left + x + width, top + y + height


def scene(rng, labels=LABELS, size=(512, 512), side=128, background=None):
    """One object for each of `labels` (repeat them for more), none touching another."""
    rgb = ground(rng, size) if background is None else background.copy()
    height, width = rgb.shape[:2]
    columns, rows = width // (side + side // 8), height // (side + side // 8)
    step = np.array([width // columns, height // rows])
    xyxy = []
    for label, cell in zip(labels, rng.choice(columns * rows, len(labels), replace=False), strict=True):
        left, top = step * (cell % columns, cell // columns) + rng.integers(2, step - side - 1)
        xyxy.append(paste(rgb, cutout(label, rng, side), left, top))
    return Scene(rgb, boxes.as_boxes(xyxy), tuple(labels))


def saved(pixels, format, **options):
    file = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(file, format, **options)
    return file.getvalue()


def png(pixels):
    return saved(pixels, "PNG", compress_level=1)


def jpeg(pixels):
    return saved(pixels, "JPEG", quality=92)


def zipped(files):
    """A zip of `{name: bytes or text}`."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def cutout_files(labels=LABELS, count=8, seed=0, side=128):
    """A folder per class."""
    rng = np.random.default_rng(seed)
    return {f"{label}/{i}.png": png(cutout(label, rng, side)) for label in labels for i in range(count)}


def photo_files(count=8, labels=LABELS, seed=0, size=(512, 512), side=128):
    """Scenes with a COCO file."""
    rng = np.random.default_rng(seed)
    scenes = [scene(rng, labels, size, side) for _ in range(count)]
    names = sorted(set(labels))
    objects = [
        (i, *each) for i, s in enumerate(scenes) for each in zip(s.labels, s.xyxy.tolist(), strict=True)
    ]
    coco = {
        "images": [
            {"id": i, "file_name": f"{i}.jpg", "width": size[0], "height": size[1]} for i in range(count)
        ],
        "categories": [{"id": i, "name": name} for i, name in enumerate(names)],
        "annotations": [
            {"id": n, "image_id": i, "category_id": names.index(label), "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for n, (i, label, (x0, y0, x1, y1)) in enumerate(objects, 1)
        ],
    }
    return {f"{i}.jpg": jpeg(s.rgb) for i, s in enumerate(scenes)} | {
        "labels.json": json.dumps(coco).encode()
    }


def cutout_examples(labels=LABELS, count=8, seed=0, side=128):
    files = cutout_files(labels, count, seed, side)
    return [examples.single(data, name, name.partition("/")[0]) for name, data in files.items()]


def photo_examples(count=8, labels=LABELS, seed=0, size=(512, 512), side=128):
    rng = np.random.default_rng(seed)
    scenes = [scene(rng, labels, size, side) for _ in range(count)]
    return [examples.photo(jpeg(s.rgb), f"{i}.jpg", s.xyxy, s.labels) for i, s in enumerate(scenes)]


def textured(rng, size):
    """A ground with corners all over it, as a real place has."""
    cells = rng.integers(60, 170, (size[1] // 10, size[0] // 10, 1)) + rng.integers(30, size=3)
    return cv2.resize(cells.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)


def video(count, step, seed=0, size=(320, 240), side=48):
    """Boxed frames of a camera that pans along a shelf, by `step` pixels each."""
    rng, (width, height) = np.random.default_rng(seed), size
    length = width + step * (count - 1)
    shelf = scene(rng, LABELS * (length // 100), side=side, background=textured(rng, (length, height)))
    frames = []
    for n in range(count):
        xyxy = shelf.xyxy - (n * step, 0, n * step, 0)
        shown = (boxes.centres(xyxy)[:, 0] > 0) & (boxes.centres(xyxy)[:, 0] < width)
        data = jpeg(shelf.rgb[:, n * step : n * step + width])
        frames.append(
            examples.photo(data, f"frame{n}.jpg", xyxy[shown], np.array(shelf.labels)[shown].tolist())
        )
    return frames


def tiff(values, photometric="rgb", **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, photometric=photometric, **options)
    return file.getvalue()
