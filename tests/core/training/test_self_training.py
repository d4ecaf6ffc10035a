"""Partial and unlabelled photos. The slow tests use DINOv2's real weights."""

from dataclasses import replace

import numpy as np
import pytest

from foveate.core import boxes, evaluation, examples, model_file, training
from foveate.core.detections import Detections
from foveate.core.leakage.grouping import Grouping
from foveate.core.recipes.deep import DeepRecipe
from foveate.core.training import holdout, self_training, unlabelled
from tests import pictures
from tests.core.training.test_training import MIDDLING, Recorder

LABELS = ["disc"] * 16 + ["star"] * 4


def fields(count, seed):
    """Photos in which the discs are boxed, and the stars are no objects."""
    photos = pictures.photo_examples(count, LABELS, seed, (360, 360), 44)
    return [replace(each, xyxy=each.xyxy[:16], labels=each.labels[:16]) for each in photos]


def marked(photos, **changes):
    return [replace(each, xyxy=each.xyxy[:4], labels=each.labels[:4], **changes) for each in photos]


def waiting(photos):
    return [replace(each, xyxy=each.xyxy[:0], labels=(), partial=True) for each in photos]


def guesses(xyxy, confidence):
    found = Detections.windows(xyxy, np.float32(confidence))
    return replace(found, label_ids=np.zeros(len(found), int), names=("disc",))


@pytest.mark.slow
def test_a_few_marks_teach_a_model_that_counts_and_it_shows_what_it_added():
    whole = fields(2, 0)
    model = model_file.load(model_file.dump(training.train(marked(whole, partial=True), DeepRecipe(0.5))))
    scores = evaluation.score(model.detector, fields(3, 1))
    assert min(scores.precision, scores.recall) >= 0.95
    for photo in whole:
        added = boxes.as_boxes(
            [each.box for each in model.look_alikes if each.example == photo.id and each.learned]
        )
        assert sorted(boxes.iou(added, photo.xyxy).argmax(1)) == list(range(4, 16))
    assert model.evaluation.ap50 is None
    assert "every object is boxed" in model.evaluation.note


@pytest.mark.slow
def test_without_partial_it_does_not_guess_but_names_the_cause():
    recipe, taught = Recorder(), marked(fields(2, 0))
    model = training.train(taught, recipe)
    assert "`partial`" in model.evaluation.note
    assert [each.learned for each in model.look_alikes] == [False] * 24
    assert training.train(fields(2, 0), recipe).look_alikes == ()


def test_sure_finds_become_boxes_and_doubtful_ones_ignore_regions():
    [photo] = marked(fields(1, 0), partial=True)
    on_a_mark, new = photo.xyxy[0] + 2, [[n, 400, n + 9, 409] for n in (0, 20, 40)]
    done = self_training.pseudo_labelled(photo, guesses([on_a_mark, *new], [0.9, 0.8, 0.3, 0.05]), 0.5, 0.1)
    assert done.xyxy.tolist() == [*photo.xyxy.tolist(), new[0]]
    assert done.crowds.tolist() == [new[1]]


def test_a_partial_photo_is_never_held_out_whatever_its_split():
    photos = [
        replace(each, partial=n < 4, split="test" if n == 0 else None) for n, each in enumerate(fields(8, 0))
    ]
    folds = holdout.folds(photos, Grouping.of(photos), 4)
    assert sorted(np.concatenate([fold.held for fold in folds])) == [4, 5, 6, 7]
    assert all(set(fold.train) >= {0, 1, 2, 3} for fold in folds)


@pytest.mark.parametrize(("gain", "helps"), [((0.05, 0.01), True), ((0.05, 0.06), False)])
def test_unlabelled_photos_are_learned_from_only_if_that_is_shown_to_help(monkeypatch, gain, helps):
    monkeypatch.setattr("foveate.core.training.validation.score", lambda *_: MIDDLING)
    monkeypatch.setattr("foveate.core.evaluation.metrics.ap50_gain", lambda *_: gain)
    recipe, spare = Recorder(), waiting(fields(3, 1))
    model, ids = training.train(fields(8, 0) + spare, recipe), {each.id for each in spare}
    assert ids.isdisjoint(recipe.runs[0][0])
    assert ids & recipe.runs[-1][0] == (ids if helps else set())
    assert ("raised held-out AP50" in model.reason) == helps
    assert set(model.to_label) == ids


def test_a_novel_photo_is_asked_for_first_then_a_doubtful_one_and_its_copy_last():
    def photo(grey, name):
        return replace(
            examples.in_memory(np.full((9, 9, 3), grey, np.uint8), boxes.as_boxes([]), []), id=name
        )

    photos = [photo(92, "sure"), photo(110, "doubtful"), photo(110, "copy"), photo(250, "novel")]
    found = [guesses([[0, 0, 5, 5]], [confidence]) for confidence in (0.95, 0.5, 0.5, 0.99)]
    assert unlabelled.by_worth(photos, found, [photo(100, "known")]) == ("novel", "doubtful", "sure", "copy")
