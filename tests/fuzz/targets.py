"""What the fuzzer calls. A target may refuse its input with `InvalidInput`; anything else is a fault."""

import json
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np

from foveate.core.datasets.archive import Archive
from foveate.core.datasets.reading import read_dataset
from foveate.core.errors import InvalidInput
from foveate.core.imaging import images
from tests import labelled, pictures
from tests.fuzz import models
from tests.fuzz.documents import edited

CVAT_SHAPES = (
    '<ellipse label="a" cx="9" cy="5" rx="4" ry="2" rotation="30"/>',
    '<polygon label="a" points="1,1;9,1;5,9" group_id="1"/>',
    '<mask label="a" rle="1, 4, 1, 3" left="2" top="1" width="3" height="3" group_id="1"/>',
)
CVAT_TRACK = (
    '<annotations><track label="a"><box frame="0" xtl="1" ytl="1" xbr="9" ybr="9"/></track></annotations>'
)
VIA_POLYGON = {"name": "polygon", "all_points_x": [1, 9, 5], "all_points_y": [1, 1, 9]}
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
    ("coco", "annotations/all.json", labelled.coco({"segmentation": {"counts": "5240", "size": [10, 20]}})),
    ("coco", "annotations/all.json", labelled.coco({"bbox": [2, 1, 9, 5], "attributes": {"rotation": 30}})),
    ("cvat", "annotations.xml", labelled.cvat(*CVAT_SHAPES)),
    ("cvat", "annotations.xml", CVAT_TRACK),
    ("via", "via_region_data.json", labelled.via({"name": "ellipse", "cx": 9, "cy": 5, "rx": 4, "ry": 2})),
    ("via", "via_region_data.json", labelled.via(VIA_POLYGON)),
    ("via", "via.csv", labelled.via_csv()),
    ("yolo", "train/labels/a.b.txt", "1 .5 .5 .4 .4 .4 .4 .6 .6 .4 .6\n1 .5 .5 .4 .4 .9 3\n"),
    ("yolo", "val.txt", "./train/images/a.b.jpg\n"),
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


def image_seeds():
    values = np.arange(8 * 16 * 3).reshape(8, 16, 3)
    return [
        pictures.tiff(
            np.moveaxis(values, 2, 0).astype(np.uint16), planarconfig="separate", compression="lzw"
        ),
        pictures.tiff(values.astype(np.float32), compression="zlib", predictor=True),
        pictures.tiff(values[..., 0].astype(np.int16), photometric="minisblack", tile=(16, 16)),
        pictures.jpeg(values.astype(np.uint8))[:-2],
    ]


def image(data):
    with suppress(InvalidInput), warnings.catch_warnings(action="ignore"):
        picture = images.decode(data, max_pixels=10**5)
        assert (picture.rgb.shape, picture.rgb.dtype) == ((*picture.size[::-1], 3), np.uint8)


TARGETS = {
    "image": (image, image_seeds),
    "labels": (labels, label_seeds),
    "archive": (archive, archive_seeds),
    "container": (models.container, models.container_seeds),
    "model": (models.edited_model, models.edited_model_seeds),
}
