"""The fuzzer's targets on seeded input, and on what the fuzzer once found."""

from dataclasses import replace
from functools import reduce
from operator import getitem

import numpy as np
import pytest
import safetensors.numpy

from foveate.core import model_file
from foveate.core.datasets.archive import Archive
from foveate.core.datasets.reading import read_dataset
from foveate.core.errors import InvalidInput
from tests import labelled, pictures
from tests.fuzz import models, targets, tiny_models
from tests.fuzz.documents import copied, places


@pytest.mark.parametrize(
    ("name", "runs"), [("labels", 400), ("archive", 200), ("container", 500), ("model", 200)]
)
def test_mangled_input_is_read_or_refused(name, runs):
    target, seeds = targets.TARGETS[name]
    rng, starts = np.random.default_rng(0), seeds()
    for run in range(runs):
        data = bytearray(starts[run % len(starts)])
        data[rng.integers(1, len(data))] = rng.integers(256)
        data[-1] = rng.integers(256) if len(data) < 9 else data[-1]
        target(bytes(data))


def test_half_a_surrogate_pair_in_a_label_file_cannot_spoil_the_reply(tmp_path):
    labels = labelled.coco({"bbox": [1, 1, 9, 9]}, {"image_id": "\ud800"})
    (tmp_path / "a.zip").write_bytes(pictures.zipped({"l.json": labels, "a.b.jpg": labelled.PHOTO}))
    with Archive(tmp_path / "a.zip") as archive:
        assert [s.reason for s in read_dataset(archive).skipped] == [
            "Dropped annotation 2: no image has the id ?."
        ]


@pytest.mark.parametrize("number", range(6))
def test_each_tiny_model_has_windows_to_name(number):
    assert len(models.assert_works(model_file.load(models.file_of(models.documents()[number]))))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (["reason"], "\ud800"),
        (["evaluation", "note"], "\ud800"),
        (["detector", "labels"], ["disc", "\ud800"]),
        (["detector", "labels"], ["disc", "disc"]),
        (["detector", "labels"], ["disc", "two\0words"]),
        (["detector", "memory", "centres"], np.ones((), np.float16)),
    ],
    ids=ascii,
)
def test_what_once_got_past_the_model_reader_is_refused(place, value):
    document = copied(models.documents()[5])
    part = reduce(getitem, place[:-1], document["value"])
    assert place[-1] in part
    part[place[-1]] = value
    with pytest.raises(InvalidInput):
        model_file.load(models.file_of(document))


def test_a_model_that_names_an_undecodable_file_still_loads():
    model = replace(tiny_models.every_kind()[0], reason="caf\udce9.png and café.png")
    assert model_file.load(model_file.dump(model)).reason.endswith(".png and café.png")


def test_a_manifest_that_nests_without_end_is_refused():
    with pytest.raises(InvalidInput):
        model_file.load(safetensors.numpy.save({"manifest": np.frombuffer(b"[" * 100_000, np.uint8)}))


def test_huge_weights_are_refused_or_give_confidences():
    for number in range(
        sum(isinstance(holder[key], np.ndarray) for holder, key in places(models.documents()[0]))
    ):
        models.edited_model(bytes([0, len(models.EDITS) - 1, 0, number, 6]))
