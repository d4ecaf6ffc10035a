"""What the fuzzer calls. A target may refuse its input with `InvalidInput`; anything else is a fault."""

import json
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from foveate.core import model_file
from foveate.core.datasets.archive import Archive
from foveate.core.datasets.reading import read_dataset
from foveate.core.errors import InvalidInput
from foveate.core.images import Picture
from tests import labelled, pictures

MODELS = Path(__file__).parents[2] / "models"
ODD_VALUES = [
    None, True, 0, 1, -1, 2, 3, 7, 0.5, 1e-30, 1e30, 1e308, 255, 4096, 2**31, 2**70,
    float("nan"), float("inf"), "", "0", "1", "a.b.jpg", "\ud800",
    [], [[]], [0], [0, 0], [[0, 0]], [[1, 2], [3, 4], [5, 9]], {}, {"x": 1},
]  # fmt: skip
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


def model_seeds():
    container = safetensors.numpy.save({"manifest": np.frombuffer(b'{"format": 1, "value": {}}', np.uint8)})
    return [bytes([mode + i, 0, 0, 0]) for mode in (0, 64) for i in range(len(shipped()))] + [
        b"\x80" + container
    ]


def model(data):
    """Raw bytes, or edits to a shipped model's tensors and manifest. A file that loads must also detect."""
    if not data:
        return
    if data[0] & 128:
        with suppress(InvalidInput):
            model_file.load(data[1:])
        return
    tensors = dict(shipped()[data[0] % 64 % len(shipped())])
    manifest = json.loads(tensors.pop("manifest").tobytes())
    manifest["value"]["evaluation"] |= {"labels": {}, "confusion": [], "mistakes": []}  # most of its nodes
    if data[0] & 64 and len(data) > 2:
        name = sorted(tensors)[data[1] % len(tensors)]
        tensors[name] = np.ascontiguousarray(TENSOR_EDITS[data[2] % len(TENSOR_EDITS)](tensors[name]))
        data = data[2:]
    text = json.dumps(edited(manifest, data[1:10])).encode()
    try:
        loaded = model_file.load(
            safetensors.numpy.save(tensors | {"manifest": np.frombuffer(text, np.uint8)})
        )
    except InvalidInput:
        return
    picture = Picture.of(scene())
    found = loaded.detector.detect(picture, 0)
    assert np.isfinite(found.xyxy).all()
    for confidence in (found.confidence, loaded.detector.classify(picture)):
        assert ((confidence >= 0) & (confidence <= 1.001)).all()


TENSOR_EDITS = [
    lambda t: t[:-1],
    lambda t: t[..., :-1],
    lambda t: t[:1],
    lambda t: t[..., :1],
    lambda t: t[None],
    np.ravel,
    np.transpose,
    np.zeros_like,
    np.negative,
    lambda t: np.full_like(t, (np.finfo if t.dtype.kind == "f" else np.iinfo)(t.dtype).max),
]


def edited(document, edits):
    """Every three bytes replace one value of a JSON document with an odd one, or remove it."""
    for high, low, choice in zip(*[iter(edits)] * 3, strict=False):
        if places := list(_places(document)):
            holder, key = places[(high * 256 + low) % len(places)]
            if choice < 240:
                holder[key] = json.loads(json.dumps(ODD_VALUES[choice % len(ODD_VALUES)]))
            else:
                del holder[key]
    return document


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


@cache
def shipped():
    return [safetensors.numpy.load_file(path) for path in sorted(MODELS.glob(f"*{model_file.SUFFIX}"))]


@cache
def scene():
    return pictures.scene(np.random.default_rng(0), ["disc"], (128, 128), side=96).rgb


TARGETS = {
    "labels": (labels, label_seeds),
    "archive": (archive, archive_seeds),
    "model": (model, model_seeds),
}
