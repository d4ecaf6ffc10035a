from dataclasses import replace

import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster
from pydantic import TypeAdapter

from foveate.core import boxes, evaluation, examples
from foveate.core.detections import Detections
from foveate.core.evaluation import Evaluation, evaluate
from foveate.core.fast.pyramid import Pyramid
from tests.stand_in.quick_training import demo

NAMES = ("a", "b", "c")


def place(i):
    return [20 * i, 0, 20 * i + 10, 10]


def photo(xyxy, labels):
    return examples.in_memory(np.zeros((1, 1, 3), np.uint8), boxes.as_boxes(xyxy), labels, "photo")


def found(*rows):
    ids = np.array([NAMES.index(label) for _, label, _ in rows], np.int64)
    return Detections(
        boxes.as_boxes([r[0] for r in rows]), np.array([r[2] for r in rows], np.float32), ids, NAMES
    )


def test_each_kind_of_mistake_is_counted_once():
    example = photo([place(0), place(1), place(2)], "aab")
    detections = found(
        (place(0), "a", 0.9), (place(0), "a", 0.6), (place(1), "b", 0.95), (place(2), "b", 0.2)
    )
    result = evaluate([example], [detections], 0.5)
    assert (result.precision, result.recall) == pytest.approx((1 / 3, 1 / 3))
    assert {(c.actual, c.predicted): c.count for c in result.confusion} == {
        ("a", "a"): 1, ("a", "b"): 1, (None, "a"): 1, ("b", None): 1,
    }  # fmt: skip
    assert [(m.kind, round(m.confidence, 2), list(m.box)) for m in result.mistakes] == [
        ("confused", 0.95, place(1)), ("missed", 0.2, place(2)), ("false_alarm", 0.6, place(0)),
    ]  # fmt: skip
    assert result.labels["b"].ap50 == pytest.approx(0.5)
    assert not result.conclusive
    assert "Too few" in result.note
    adapter = TypeAdapter(Evaluation)
    assert adapter.validate_json(adapter.dump_json(result)) == result


@pytest.mark.parametrize("seed", range(4))
def test_average_precision_equals_cocos(seed):
    rng = np.random.default_rng(seed)
    photos, answers, truth, results = [], [], [], []
    for image in range(8):
        xyxy, labels = (
            boxes.around(rng.uniform(20, 90, (6, 2)), rng.uniform(15, 30, (6, 2))),
            rng.choice(NAMES, 6),
        )
        rows = [
            (xyxy[i] + rng.normal(0, 2.5, 4), labels[i] if rng.random() < 0.8 else "a", rng.random())
            for i in rng.integers(6, size=9)
        ]
        photos.append(photo(xyxy, labels.tolist()))
        answers.append(found(*rows))
        for into, items in ((truth, zip(xyxy, labels, [1] * 6, strict=True)), (results, rows)):
            for box, label, score in items:
                bbox = [*map(float, box[:2]), *map(float, box[2:] - box[:2])]
                ids = {"id": len(into) + 1, "image_id": image, "category_id": NAMES.index(label)}
                into.append(ids | {"bbox": bbox, "score": score, "area": 1, "iscrowd": 0})
    listed = {"images": [{"id": i} for i in range(8)], "categories": [{"id": i} for i in range(3)]}
    coco = COCO(listed | {"annotations": truth})
    reference = COCOeval_faster(coco, coco.loadRes(results), "bbox", print_function=lambda *_: None)
    reference.run()
    assert evaluate(photos, answers, 0.5).ap50 == pytest.approx(reference.stats[1], abs=1e-6)


def test_a_detection_in_a_crowd_is_neither_right_nor_wrong():
    example = replace(photo([place(0)], "a"), crowds=boxes.as_boxes([50, 0, 200, 50]))
    result = evaluate([example], [found((place(0), "a", 0.7), (place(4), "a", 0.9))], 0.5)
    assert (result.precision, result.ap50, result.mistakes) == (1, 1, ())


def test_a_classification_counts_below_the_threshold():
    windows = [replace(photo([[0, 0, 1, 1]], label), kind="window") for label in "ab"]
    result = evaluate(windows, [found(([0, 0, 1, 1], "a", 0.4))] * 2, 0.9)
    assert (result.precision, result.recall, result.mistakes[0].kind) == (0.5, 0.5, "confused")


def test_nothing_to_score_gives_no_figures_and_says_so():
    result = evaluate([], [], 0.5)
    assert (result.precision, result.recall, result.ap50) == (None, None, None)
    assert "too few" in result.note


def test_the_note_names_labels_with_few_objects():
    example = photo([place(i) for i in range(4)], "aabb")
    result = evaluate([example] * 5, [found()] * 5, 0.5)
    assert (result.conclusive, result.note) == (True, "Too few examples to tell for 'c'.")


def test_calibration_error_is_the_gap_between_confidence_and_being_right():
    right = np.arange(10) < 8
    assert evaluation.calibration_error(np.full(10, 0.8, np.float32), right) == pytest.approx(0, abs=1e-6)
    assert evaluation.calibration_error(np.full(10, 0.5, np.float32), right) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("right", "wrong", "best"), [(0.9, 0.1, 0.5), (0.95, 0.705, 0.71), (0.405, 0.1, 0.4), (0.2, 0.1, 0.5)]
)
def test_the_best_threshold_parts_right_from_wrong_near_the_default(right, wrong, best):
    detections = found((place(0), "a", right), (place(1), "a", wrong))
    assert evaluation.best_threshold([photo([place(0)], "a")], [detections]) == best


def test_each_example_may_have_a_threshold_of_its_own():
    result = evaluate([photo([place(0)], "a")] * 2, [found((place(0), "a", 0.5))] * 2, [0.4, 0.6])
    assert (result.recall, result.ap50, len(result.mistakes)) == (0.5, 1, 1)


def test_images_of_one_scene_widen_the_intervals_and_the_note_says_so():
    photos, answers = [photo([place(0), place(1)], "ab")] * 12, [found((place(0), "a", 0.9))] * 12
    apart, together = (evaluate(photos, answers, 0.5, np.arange(12) % count) for count in (12, 3))
    assert together.recall_interval[0] < apart.recall_interval[0] < apart.recall < apart.recall_interval[1]
    assert together.labels["a"].ap50_interval[0] < apart.labels["a"].ap50_interval[0]
    assert "count as only 3" in together.note


def test_a_photo_that_is_too_large_for_the_model_is_missed_and_named():
    detector = replace(demo().detector, attention=replace(demo().detector.attention, pyramid=Pyramid(4)))
    result = evaluation.score(detector, [replace(photo([place(0)], "a"), size=(8000, 6000))])
    assert result.recall == 0
    assert "Too large for this model, and so counted as missed: 'photo'" in result.note
