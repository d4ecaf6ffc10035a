import json

import numpy as np
import pytest

from foveate.core import examples
from foveate.core.errors import InvalidInput
from tests import pictures

STAR = pictures.cutout("star", np.random.default_rng(0), 160)
PHOTO = pictures.jpeg(pictures.ground(np.random.default_rng(0), (200, 100)))


@pytest.mark.parametrize(
    ("level", "fall"), [(255, 0), (0, 0), (235, 40)], ids=["white", "black", "unevenly lit"]
)
def test_a_pack_shot_is_cut_out(level, fall):
    ground = np.tile((level - np.linspace(0, fall, 240))[:, None], (200, 1, 3)).astype(np.uint8)
    labelled = STAR.copy()
    labelled[70:90, 70:90, :3] = level  # a patch of the ground's colour inside the object
    pictures.paste(ground, labelled, 40, 20)
    example = examples.single(pictures.jpeg(ground), "star.jpg", "star")
    found, true = example.picture().alpha > 127, np.pad(STAR[..., 3], ((20, 20), (40, 40))) > 127
    assert example.kind == "cutout"
    assert (found & true).sum() / (found | true).sum() > 0.88
    assert found[90:110, 110:130].all()


def test_transparency_makes_a_cutout_and_a_busy_photo_a_window():
    assert examples.single(pictures.png(STAR), "a", "star").kind == "cutout"
    assert examples.single(PHOTO, "a", "meadow").kind == "window"


def test_a_cutout_that_fills_its_frame_is_kept_whole():
    busy = pictures.png(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))
    assert examples.single(busy, "a", "box", "cutout").picture().alpha.min() == 255


def test_the_background_label_makes_a_negative():
    example = examples.single(PHOTO, "a", "_background")
    assert (example.kind, example.labels, example.xyxy.shape) == ("photo", (), (0, 4))


def test_a_photo_has_clipped_boxes_and_survives_as_a_record():
    example = examples.photo(PHOTO, "a.jpg", [[-5, 10, 500, 60.5]], [" Socie\u0301te\u0301 "])
    again = examples.Example.from_record(json.loads(json.dumps(example.record())), example.read)
    assert (again.xyxy.tolist(), again.labels, again.size) == ([[0, 10, 200, 60.5]], ("Société",), (200, 100))


@pytest.mark.parametrize("box", [[5, 5, 5, 9], [9, 5, 5, 9], [300, 0, 400, 50], [0, 0, np.nan, 9]])
def test_an_empty_box_is_refused(box):
    with pytest.raises(InvalidInput, match="Box 1 covers nothing"):
        examples.photo(PHOTO, "a", [box], ["a"])


@pytest.mark.parametrize("label", ["", "  ", "a\nb", "a\0", "\ud800", "x" * 201], ids=ascii)
def test_a_label_is_one_short_line(label):
    with pytest.raises(InvalidInput, match="one line"):
        examples.clean_label(label)
