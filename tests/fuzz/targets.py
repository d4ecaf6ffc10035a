"""What the fuzzer calls. A target may refuse its input with `InvalidInput`; anything else is a fault."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from foveate.core.datasets.archive import Archive
from foveate.core.datasets.reading import read_dataset
from foveate.core.errors import InvalidInput
from tests import labelled, pictures
from tests.fuzz import models
from tests.fuzz.documents import edited

LABEL_FILES = [
    (format, name, content)
    for format, files in labelled.every_format().items()
    for name, content in files.items()
    if isinstance(content, str)
] + [
    ("coco", "annotations/all.json", labelled.coco({"segmentation": [[1, 1, 9, 1, 5, 9]], "iscrowd": 0})),
    ("labelme", "a.b.json", labelled.labelme(*[{"group_id": 1, "points": [[1, 1], [9, 1], [5, 9]]}] * 2)),
    ("labelme", "a.b.json", labelled.labelme({"shape_type": "circle", "points": [[9, 9], [5, 9]]})),
    ("label_studio", "export.json", labelled.label_studio(rotation=30)),
]
TINY = pictures.png(np.zeros((10, 20, 3), np.uint8))


def label_seeds():
    """The first byte picks the file. If it is odd, the rest are edits to its JSON, and not its text."""
    texts = [bytes([2 * i]) + content.encode() for i, (_, _, content) in enumerate(LABEL_FILES)]
    return texts + [bytes([2 * i + 1, 0, 0, 0]) for i in range(len(LABEL_FILES))]


def labels(data):
    if not data:
        return
    format, name, content = LABEL_FILES[data[0] // 2 % len(LABEL_FILES)]
    text = json.dumps(edited(json.loads(content), data[1:])) if data[0] % 2 and "json" in name else data[1:]
    files = {n: c if isinstance(c, str) else TINY for n, c in labelled.every_format()[format].items()}
    archive(pictures.zipped(files | {name: text}))


def archive_seeds():
    return [pictures.zipped({"a/1.png": TINY, "é/2.txt": "0 .5 .5 .1 .1"})]


def archive(data):
    with tempfile.NamedTemporaryFile() as file, suppress(InvalidInput):
        file.write(data)
        file.flush()
        with Archive(Path(file.name)) as opened:
            dataset = read_dataset(opened)
        for example in dataset.examples:
            json.dumps(example.record(), allow_nan=False, ensure_ascii=False).encode()
            assert (example.xyxy >= 0).all()
            assert (example.xyxy[:, :2] < example.xyxy[:, 2:]).all()
            assert (example.xyxy[:, 2:] <= example.size).all()
        " ".join(each.file + each.reason for each in dataset.skipped).encode()


TARGETS = {
    "labels": (labels, label_seeds),
    "archive": (archive, archive_seeds),
    "container": (models.container, models.container_seeds),
    "model": (models.edited_model, models.edited_model_seeds),
}
