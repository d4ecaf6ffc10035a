"""Fuzzing the model-file reader. A file is refused with `InvalidInput`, or gives a model that works.

Random bytes would hardly get past the container, so `edited_model` reads its input as edits to a tiny
model: a manifest with each tensor in the place of its name.
"""

import json
from contextlib import suppress
from dataclasses import asdict
from functools import cache

import numpy as np
import safetensors.numpy

from foveate.core import model_file
from foveate.core.errors import InvalidInput
from foveate.core.imaging.images import Picture
from tests import pictures
from tests.fuzz import tiny_models
from tests.fuzz.documents import ODD_VALUES, copied, places

MAX_EDITS = 4  # with more, hardly a file loads
LENGTHS = 0, 1, 2, 3, 4, 5, 8, 9, 16, 17, 64
TYPES = np.float32, np.float16, np.uint8, np.int64, np.float64, np.int8
SCENE = Picture.of(pictures.scene(np.random.default_rng(0), ["disc"], (64, 48), side=40).rgb)


def container_seeds():
    return [file_of(documents()[0])]


def container(data):
    with suppress(InvalidInput):
        model_file.load(data)


def edited_model_seeds():
    return [bytes([model, edit, 0, 0, 0]) for model in range(len(documents())) for edit in range(len(EDITS))]


def edited_model(data):
    """The first byte picks a model. Every four more are an edit, its place, and a choice within it."""
    if not data:
        return
    document = copied(documents()[data[0] % len(documents())])
    for edit, high, low, choice in zip(*[iter(data[1 : 1 + 4 * MAX_EDITS])] * 4, strict=False):
        change, kinds = EDITS[edit % len(EDITS)]
        if found := [(holder, key) for holder, key in places(document) if isinstance(holder[key], kinds)]:
            change(*found[(high * 256 + low) % len(found)], choice, document)
    try:
        model = model_file.load(file_of(document))
    except InvalidInput:
        return
    assert_works(model)


def assert_works(model):
    detector = model.detector
    described = [model.preset, model.reason, detector.labels, asdict(model.evaluation)]
    json.dumps(described, allow_nan=False, ensure_ascii=False).encode()
    assert len(set(detector.labels)) == len(detector.labels)
    with tiny_models.blank_networks(), np.errstate(all="ignore"):
        assert 0 < detector.decode_scale(*SCENE.size) <= 1
        found, whole = detector.detect(SCENE, 0), detector.classify(SCENE)
    assert np.isfinite(found.xyxy).all()
    for confidence in (found.confidence, whole):
        assert ((confidence >= 0) & (confidence <= 1.001)).all()
    return found


@cache
def documents():
    def opened(model):
        tensors = safetensors.numpy.load(model_file.dump(model))
        document = json.loads(tensors.pop("manifest").tobytes())
        for holder, key in places(document):
            if isinstance(holder[key], str):
                holder[key] = tensors.get(holder[key], holder[key])
        return document

    return [opened(model) for model in tiny_models.every_kind()]


def file_of(document):
    tensors = {}

    def named(tensor):
        tensors[name := str(len(tensors))] = np.asarray(tensor, order="C")
        return name

    manifest = json.dumps(document, default=named).encode()
    return safetensors.numpy.save(tensors | {"manifest": np.frombuffer(manifest, np.uint8)})


def _make_odd(holder, key, choice, _):
    holder[key] = copied(ODD_VALUES[choice % len(ODD_VALUES)])


def _remove(holder, key, *_):
    del holder[key]


def _renumber(holder, key, choice, _):
    holder[key] = choice // 2 if choice % 2 else 10.0 ** (choice // 2 - 64)


def _repeat(holder, key, choice, _):
    holder[key] = copied(holder[key][:1] * (choice % 5) + holder[key][::-1][choice // 128 :])


def _borrow(holder, key, choice, _):
    """What stands under the same key elsewhere, such as another preset's memory."""
    if others := _values_by_key().get(key):
        holder[key] = copied(others[choice % len(others)])


def _reshape(holder, key, choice, _):
    tensor, (axis, length) = holder[key], divmod(choice, len(LENGTHS))
    shapes = [(), (1, *tensor.shape), tensor.shape[1:], tensor.shape[::-1]]
    shapes += [(*tensor.shape[:i], LENGTHS[length], *tensor.shape[i + 1 :]) for i in range(tensor.ndim)]
    holder[key] = np.resize(tensor, shapes[axis % len(shapes)])


def _resize_together(holder, key, choice, document):
    """One length changes in all the tensors of a part, or of the model, so that they still fit each other."""
    shape, (axis, length) = holder[key].shape or (0,), divmod(choice // 2, len(LENGTHS))
    old = shape[axis % len(shape)]
    for each, at in places(document if choice % 2 else holder):
        if isinstance(tensor := each[at], np.ndarray) and old in tensor.shape:
            each[at] = np.resize(tensor, [LENGTHS[length] if n == old else n for n in tensor.shape])


def _refill(holder, key, choice, _):
    tensor = holder[key].copy() if choice < 230 else np.ones_like(holder[key], TYPES[choice % len(TYPES)])
    limits = (np.finfo if tensor.dtype.kind == "f" else np.iinfo)(tensor.dtype)
    tensor.flat[: 1 if choice % 2 else None] = (0, 1, 7, limits.max, limits.min)[choice // 2 % 5]
    holder[key] = tensor


@cache
def _values_by_key():
    values = {}
    for holder, key in places(documents()):
        values.setdefault(key, []).append(holder[key])
    return values


EDITS = [
    (_make_odd, object),
    (_remove, object),
    (_renumber, (int, float)),
    (_repeat, list),
    (_borrow, object),
    (_reshape, np.ndarray),
    (_resize_together, np.ndarray),
    (_refill, np.ndarray),
]
"""Each edit, and the kinds of value that it applies to."""
