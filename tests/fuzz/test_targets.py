"""The fuzzer's targets on seeded input, and on what the fuzzer once found."""

import numpy as np
import pytest
import safetensors.numpy

from foveate.core import model_file
from foveate.core.datasets.archive import Archive
from foveate.core.datasets.reading import read_dataset
from tests import labelled, pictures
from tests.fuzz import targets


@pytest.mark.parametrize(("name", "runs"), [("labels", 400), ("archive", 200), ("model", 30)])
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


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_huge_weights_are_refused_or_give_confidences():
    model = next(
        i for i, tensors in enumerate(targets.shipped()) if b'"fast"' in tensors["manifest"].tobytes()
    )
    model_file.load(safetensors.numpy.save(targets.shipped()[model]))  # or else every edit is refused
    for tensor in range(0, len(targets.shipped()[model]) - 1, 5):
        targets.model(bytes([64 + model, tensor, len(targets.TENSOR_EDITS) - 1]))
