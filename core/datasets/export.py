"""Examples as a zip for other tools. `read_dataset` reads COCO back without loss; the others hold only boxes.

Each image is named after its id, so that no name from a user becomes a path. The file need not seek.
"""

import json
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import IO, Any
from xml.etree.ElementTree import Element, SubElement, tostring

import cv2
import numpy as np
import yaml

from foveate.core import boxes, parallel
from foveate.core.boxes import Boxes
from foveate.core.examples import UNLABELLED, Example, Outline, common_intensities
from foveate.core.imaging import images

CROWD = "_crowd"  # COCO wants a category for a crowd, though none is kept
SPLIT_NAMES = {None: "train", "train": "train", "validation": "val", "test": "test"}
PLAIN = {"image/jpeg": "jpg", "image/png": "png"}
LOSSY = ("image/jpeg", "image/heic", "image/heif", "image/avif")
BATCH = 16  # images that are converted at once


def write_coco(examples: Iterable[Example], file: IO[bytes]) -> None:
    """The original files, with all that is known of them."""
    listed: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    categories: dict[str, int] = {}
    with zipfile.ZipFile(file, "w") as archive:
        for number, example in enumerate(examples, 1):
            data, (width, height) = example.read(), example.size
            suffix = images.header(data, max_pixels=width * height).media_type.rpartition("/")[2]
            name = f"images/{example.id}.{suffix if f'.{suffix}' in images.SUFFIXES else 'png'}"
            archive.writestr(name, data)
            own = {
                "name": example.name,
                "kind": example.kind,
                "split": example.split,
                "partial": example.partial,
            }
            listed.append({"id": number, "file_name": name, "width": width, "height": height, "foveate": own})
            outlines = example.outlines or [()] * len(example.labels)
            objects = [(*each, 0) for each in zip(example.labels, example.xyxy, outlines, strict=True)]
            for label, box, outline, crowd in objects + [(CROWD, box, (), 1) for box in example.crowds]:
                category = categories.setdefault(label, len(categories) + 1)
                ids = {"id": len(annotations) + 1, "image_id": number, "category_id": category}
                annotations.append(ids | _geometry(box, outline) | {"iscrowd": crowd})
        named = [{"id": number, "name": name} for name, number in categories.items()]
        document = {"info": {}, "images": listed, "annotations": annotations, "categories": named}
        archive.writestr("annotations.json", json.dumps(document), zipfile.ZIP_DEFLATED)


def write_yolo(examples: Sequence[Example], file: IO[bytes]) -> None:
    """As Ultralytics has it: `data.yaml`, and `images` and `labels` in a folder for each split."""
    ids = {label: i for i, label in enumerate(sorted({label for each in examples for label in each.labels}))}
    with zipfile.ZipFile(file, "w") as archive:
        used = {"train"}
        for example, name, data in _labelled(examples, archive):
            used.add(split := SPLIT_NAMES[example.split])
            archive.writestr(f"{split}/images/{name}", data)
            xywh = np.c_[boxes.centres(example.xyxy), boxes.extents(example.xyxy)] / np.tile(example.size, 2)
            rows = (
                f"{ids[label]} {x:.8f} {y:.8f} {w:.8f} {h:.8f}\n"
                for label, (x, y, w, h) in zip(example.labels, xywh, strict=True)
            )
            archive.writestr(f"{split}/labels/{example.id}.txt", "".join(rows))
        folders = {"val": "train/images"} | {split: f"{split}/images" for split in used}  # `val` is required
        archive.writestr("data.yaml", yaml.safe_dump(folders | {"nc": len(ids), "names": list(ids)}))


def write_voc(examples: Sequence[Example], file: IO[bytes]) -> None:
    """`JPEGImages`, `Annotations` and `ImageSets`. Corners are whole pixels, which count from 1."""
    with zipfile.ZipFile(file, "w") as archive:
        lists: dict[str, list[str]] = {}
        for example, name, data in _labelled(examples, archive):
            archive.writestr(f"JPEGImages/{name}", data)
            archive.writestr(f"Annotations/{example.id}.xml", tostring(_annotation(example, name), "utf-8"))
            lists.setdefault(SPLIT_NAMES[example.split], []).append(f"{example.id}\n")
        for split, ids in lists.items():
            archive.writestr(f"ImageSets/Main/{split}.txt", "".join(ids))


WRITERS: dict[str, Callable[[Sequence[Example], IO[bytes]], None]] = {
    "coco": write_coco,
    "yolo": write_yolo,
    "voc": write_voc,
}


def _labelled(examples: Sequence[Example], archive: zipfile.ZipFile) -> Iterator[tuple[Example, str, bytes]]:
    """Each with its image's name and bytes. Unlabelled photos are set apart, or they would be negatives."""
    intensities = common_intensities(sorted(examples, key=lambda example: example.id))
    for start in range(0, len(examples), BATCH):
        batch = [replace(example, intensities=intensities) for example in examples[start : start + BATCH]]
        for example, (suffix, data) in zip(batch, parallel.map(_plain_image, batch), strict=True):
            if example.is_unlabelled:
                archive.writestr(f"{UNLABELLED}/{example.id}.{suffix}", data)
            else:
                yield example, f"{example.id}.{suffix}", data


def _plain_image(example: Example) -> tuple[str, bytes]:
    """The suffix and bytes of a file that every tool shows alike: an upright JPEG or PNG of 8 bits."""
    data = example.read()
    header = images.header(data, max_pixels=example.size[0] * example.size[1])
    if header.media_type in PLAIN and header.orientation == header.undoing_xmp == 1 and not header.is_deep:
        return PLAIN[header.media_type], data
    picture = example.picture()
    if header.media_type in LOSSY and picture.alpha is None and max(example.size) <= images.MAX_JPEG_SIDE:
        return "jpg", images.encode(picture.rgb)
    return "png", images.encode(picture.rgb, "png", picture.alpha)


def _annotation(example: Example, name: str) -> Element:
    def add(parent: Element, tag: str, **children: object) -> Element:
        element = SubElement(parent, tag)
        for key, value in children.items():
            SubElement(element, key).text = str(value)
        return element

    root = Element("annotation")
    SubElement(root, "filename").text = name
    add(root, "size", width=example.size[0], height=example.size[1], depth=3)
    for label, box in zip(example.labels, example.xyxy.round().astype(int), strict=True):
        # A box within one pixel's width would pass for a stray click.
        first = np.minimum(box[:2] + 1, np.maximum(np.subtract(example.size, 1), 1))
        last = np.maximum(box[2:], first + 1)
        each = add(root, "object", name=label, pose="Unspecified", truncated=0, difficult=0)
        add(each, "bndbox", xmin=first[0], ymin=first[1], xmax=last[0], ymax=last[1])
    return root


def _geometry(box: Boxes, outline: Outline) -> dict[str, Any]:
    x0, y0, x1, y1 = box.tolist()
    return {
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": sum(map(cv2.contourArea, outline)) or (x1 - x0) * (y1 - y0),
        "segmentation": [polygon.ravel().tolist() for polygon in outline],
    }
