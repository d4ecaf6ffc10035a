import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.detections import AttentionMaps, Detections
from foveate.core.imaging import drawing
from foveate.core.imaging.images import Picture


def drawn(label, shape=(100, 200), size=(200, 100)):
    found = Detections(
        boxes.as_boxes([40, 40, 160, 90]), np.ones(1, np.float32), np.zeros(1, np.int64), (label,)
    )
    return drawing.draw_detections(Picture(np.zeros((*shape, 3), np.uint8), size), found)


def test_a_box_is_drawn_where_it_lies_in_a_reduced_picture():
    rows, columns = np.nonzero(drawn("a", size=(400, 200))[25:].any(2))
    assert (columns.min(), columns.max(), rows.max() + 25) == (20, 79, 44)


@pytest.mark.parametrize("labels", ["éè", "止血", "αβ", "жд", "한국", "ไท", "אב"])
def test_letters_of_any_script_are_told_apart(labels):
    assert not np.array_equal(drawn(labels[0]), drawn(labels[1]))


@pytest.mark.parametrize("shape", [(1, 1), (8, 3000)])
def test_odd_sizes_can_be_drawn(shape):
    assert drawn("x" * 200, shape).shape == (*shape, 3)


def test_a_gaze_has_a_panel_for_each_map_and_one_for_the_windows():
    points = np.array([[50, 30]], np.float32)
    windows = Detections.windows([10, 20, 90, 45])
    attention_maps = AttentionMaps({"contrast": np.ones((4, 8), np.float32)}, points, points, windows)
    sheet = drawing.draw_attention_maps(Picture.of(np.zeros((64, 128, 3), np.uint8)), attention_maps)
    assert sheet.shape == (256, 1028, 3)
    assert tuple(sheet[120, 516 + 200]) == drawing.MAXIMUM
    assert tuple(sheet[120, 516 + 40]) == drawing.WINDOW
