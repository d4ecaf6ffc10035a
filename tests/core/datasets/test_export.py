import io
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import supervision as sv
from PIL import Image

from foveate.core import examples
from foveate.core.datasets.export import WRITERS
from tests import pictures
from tests.core.datasets.reading import read

__all__ = ["read"]

LABELS = ["no", "007", "止血钳 <&>"]
LOADERS = {
    "coco": lambda at: sv.DetectionDataset.from_coco(str(at), str(at / "annotations.json")),
    "yolo": lambda at: sv.DetectionDataset.from_yolo(
        *(str(at / n) for n in ("train/images", "train/labels", "data.yaml"))
    ),
    "voc": lambda at: sv.DetectionDataset.from_pascal_voc(str(at / "JPEGImages"), str(at / "Annotations")),
}


def photos():
    rng, sideways = np.random.default_rng(0), Image.Exif()
    sideways[274] = 6
    rgb = [pictures.ground(rng, (200, 100)) for _ in range(4)]
    files = [
        pictures.jpeg(rgb[0]),
        pictures.saved(np.rot90(rgb[1]), "JPEG", exif=sideways),
        pictures.saved(rgb[2], "WEBP"),
        pictures.png(rgb[3][..., 0] * np.uint16(16)),
    ]
    xyxy = [[0, 0, 200, 100], [20, 10, 120, 60], [150, 70, 190, 100]]
    return [examples.photo(data, str(n), xyxy[:n], LABELS[:n]) for n, data in enumerate(files)]


def exported(format, given):
    WRITERS[format](given, file := io.BytesIO())
    return file


@pytest.mark.parametrize("format", WRITERS)
def test_supervision_reads_the_same_boxes_on_the_same_pixels(format, tmp_path):
    given = {example.id: example for example in photos()}
    zipfile.ZipFile(exported(format, list(given.values()))).extractall(tmp_path)
    dataset = LOADERS[format](tmp_path)
    assert len(dataset) == len(given)
    for path, bgr, found in dataset:
        example = given[Path(path).stem]
        assert [dataset.classes[i] for i in found.class_id] == list(example.labels)
        assert np.allclose(found.xyxy, example.xyxy, atol=1 if format == "voc" else 1e-3)
        assert bgr.shape == (100, 200, 3)
        assert format == "coco" or np.abs(bgr[..., ::-1] - example.picture().rgb.astype(int)).mean() < 6


@pytest.mark.parametrize("format", WRITERS)
def test_it_imports_again_with_its_splits_and_its_unlabelled_photos(format, read):
    splits = "train", "validation", "test", "train"
    given = [replace(each, split=split) for each, split in zip(photos(), splits, strict=True)]
    given.append(examples.single(pictures.png(np.zeros((9, 9, 3), np.uint8)), "", examples.UNLABELLED))
    dataset = read(exported(format, given).getvalue())

    def summary(listed):
        return sorted((e.labels, e.xyxy.round(2).tolist(), e.is_unlabelled, e.split) for e in listed)

    assert (dataset.format, dataset.skipped, summary(dataset.examples)) == (format, [], summary(given))
