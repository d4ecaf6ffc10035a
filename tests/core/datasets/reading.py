"""Reading a data set that a test has made up."""

from contextlib import ExitStack

import pytest

from foveate.core.datasets.archive import Archive, Limits
from foveate.core.datasets.reading import read_dataset
from tests import pictures


@pytest.fixture
def read(tmp_path):
    with ExitStack() as stack:

        def read(files, **limits):
            path = tmp_path / f"{len(list(tmp_path.iterdir()))}.zip"
            path.write_bytes(files if isinstance(files, bytes) else pictures.zipped(files))
            return read_dataset(stack.enter_context(Archive(path, Limits(**limits))))

        yield read


def objects(dataset):
    return [
        (label, box)
        for e in dataset.examples
        for label, box in zip(e.labels, e.xyxy.round(2).tolist(), strict=True)
    ]


def reasons(dataset):
    return " ".join(f"{each.file}: {each.reason}" for each in dataset.skipped)
