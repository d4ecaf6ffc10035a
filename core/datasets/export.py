"""Examples as a COCO zip, which any tool reads and `read_dataset` reads back without loss."""

import json
import zipfile
from collections.abc import Iterable
from typing import IO, Any

import cv2

from foveate.core.boxes import Boxes
from foveate.core.examples import Example, Outline
from foveate.core.imaging import images

CROWD = "_crowd"  # COCO wants a category for a crowd, though none is kept


def write_coco(examples: Iterable[Example], file: IO[bytes]) -> None:
    """Each image is named after its id, so that no name from a user becomes a path. `file` need not seek."""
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


def _geometry(box: Boxes, outline: Outline) -> dict[str, Any]:
    x0, y0, x1, y1 = box.tolist()
    return {
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": sum(map(cv2.contourArea, outline)) or (x1 - x0) * (y1 - y0),
        "segmentation": [polygon.ravel().tolist() for polygon in outline],
    }
