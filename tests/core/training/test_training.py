"""Holding out, choosing a preset and retraining, with a quick recipe that records what it is taught."""

import shutil
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from foveate.core import evaluation, model_file, presets, training
from foveate.core.errors import InvalidInput, Unavailable
from foveate.core.recipes.feature_cache import Key
from foveate.core.training.cache import Cache
from tests import pictures

DEMO = model_file.load((files("foveate.models") / "demo.safetensors").read_bytes())
MIDDLING = replace(DEMO.evaluation, ap50=0.6, ap50_interval=(0.5, 0.7), conclusive=True)


class Note(NamedTuple):
    value: np.ndarray


@dataclass
class Recorder:
    runs: list = field(default_factory=list, repr=False)
    error: Exception | None = None
    setting: int = 0
    max_folds = 1

    def learn(self, examples, labels, rng, progress, start=None, features=None):
        if self.error:
            raise self.error
        notes = features.table(Note)
        self.runs.append(({example.id for example in examples}, start, set(notes)))
        notes |= {Key.of(example.id): Note(np.zeros(1)) for example in examples}
        progress(1, "learning")
        return DEMO.detector


@pytest.fixture(scope="module")
def photos():
    return pictures.photo_examples(30, size=(160, 160), side=48)


@pytest.fixture
def recipes(monkeypatch):
    recorders = {"fast": Recorder(), "deep": Recorder()}
    monkeypatch.setattr(presets.Preset, "recipe", lambda preset: recorders[preset])
    return recorders


def test_scores_come_from_examples_that_were_held_out_and_the_model_from_all(photos):
    recipe, shares = Recorder(), []
    model = training.train(photos, recipe, progress=lambda share, _: shares.append(share))
    (tried, *_), (served, start, _) = recipe.runs
    assert served == {photo.id for photo in photos}
    assert start is not None
    assert model.evaluation.images == len(served - tried) >= 7
    assert {mistake.example for mistake in model.evaluation.mistakes} <= served - tried
    assert shares == sorted(shares)


def test_a_users_validation_split_is_not_learned_from(photos):
    recipe = Recorder()
    model = training.train(
        photos[:20] + [replace(photo, split="validation") for photo in photos[20:]], recipe
    )
    assert [ids for ids, *_ in recipe.runs] == [{photo.id for photo in photos[:20]}]
    assert model.evaluation.images == 10


@pytest.mark.parametrize("tuning", [None, "validation"])
def test_a_users_test_split_changes_the_scores_and_nothing_else(photos, tuning):
    taught = photos[:14] + [replace(photo, split=tuning) for photo in photos[14:20]]
    tested = [replace(photo, split="test") for photo in photos[20:]]
    plain, model = (training.train(each, Recorder()) for each in (taught, taught + tested))
    assert model_file.dump(model.detector) == model_file.dump(plain.detector)
    assert model.detector.calibration != DEMO.detector.calibration
    assert model.evaluation.images == 10
    assert {mistake.example for mistake in model.evaluation.mistakes} <= {photo.id for photo in tested}
    assert "test split" in model.reason


def test_a_test_split_that_training_has_seen_is_not_scored_and_the_note_says_so(photos):
    copy = replace(photos[0], id="copy", split="test")
    model = training.train([*photos, copy], Recorder())
    assert "1 of the test images" in model.evaluation.note
    assert "test split" not in model.reason


def test_no_cached_run_is_used_that_has_seen_what_is_now_the_test_split(photos, tmp_path):
    recipe = Recorder()
    training.train(photos, recipe, cache=tmp_path)
    moved = min(recipe.runs[0][0])
    training.train(
        [replace(e, split="test" if e.id == moved else None) for e in photos], recipe, cache=tmp_path
    )
    assert recipe.runs[2][1] is None


def test_frames_of_one_still_scene_are_scored_but_said_to_flatter():
    model = training.train(pictures.video(24, step=2), Recorder())
    assert not model.evaluation.conclusive
    assert "scores are too high" in model.evaluation.note


def test_retraining_never_scores_on_a_frame_that_overlaps_one_that_it_has_seen(tmp_path, monkeypatch):
    frames, recipe, scored = pictures.video(32, step=120), Recorder(), []
    training.train(frames[2:], recipe, cache=tmp_path)
    monkeypatch.setattr(
        evaluation, "predict", lambda d, e, predict=evaluation.predict: scored.append(e) or predict(d, e)
    )
    training.train(frames, recipe, cache=tmp_path)
    (before, *_), _, (after, start, _), _ = recipe.runs
    seen = [n for n, frame in enumerate(frames) if frame.id in (before | after if start else after)]
    assert min(abs(frames.index(frame) - n) for frame in scored for n in seen) > 1


def test_retraining_goes_on_from_the_cache_and_never_scores_on_what_that_has_seen(photos, tmp_path):
    recipe = Recorder()
    training.train(photos[:26], recipe, cache=tmp_path)
    model = training.train(photos[1:], recipe, cache=tmp_path)
    (before, *_), _, (after, start, notes), _ = recipe.runs
    assert start is not None
    assert len(notes) == 26
    assert model.evaluation.images == len({photo.id for photo in photos[1:]} - before - after) > 0
    stored = Cache(tmp_path, "custom", recipe, 0).load(photos)[1].table(Note)
    assert (Key.of(photos[0].id) in stored, Key.of(photos[1].id) in stored) == (False, True)


@pytest.mark.parametrize("change", ["seed", "recipe", "boxes", "crowds", "damage", "fresh", "nothing"])
def test_retraining_starts_afresh_when_the_cache_does_not_suit(photos, tmp_path, change):
    training.train(photos if change == "nothing" else photos[1:], Recorder(), cache=tmp_path)
    if change == "damage":
        (tmp_path / "custom.folds").write_bytes(b"damaged")
    again = [
        replace(photo, xyxy=photo.xyxy + (change == "boxes"), crowds=photo.xyxy[: int(change == "crowds")])
        for photo in photos
    ]
    recipe = Recorder(setting=int(change == "recipe"))
    training.train(again, recipe, seed=int(change == "seed"), cache=tmp_path, fresh=change == "fresh")
    assert recipe.runs[0][1:] == (None, set())


def test_the_cache_of_the_first_release_is_ignored_and_replaced(photos, tmp_path):
    [stored] = (Path(__file__).parents[2] / "stored/schema-1/data/cache").glob("*/custom.folds")
    folder, recipe = shutil.copytree(stored.parent, tmp_path / "cache"), Recorder()
    training.train(photos[1:], recipe, cache=folder)
    training.train(photos, recipe, cache=folder)
    assert [start is None for _, start, _ in recipe.runs[::2]] == [True, False]


@pytest.mark.parametrize(
    ("fast", "gain", "conclusive", "chosen", "because"),
    [
        (0.97, None, True, "fast", "`fast` was kept"),
        (0.6, (-0.2, 0.03), True, "deep", "`deep` was kept"),
        (0.8, (0.1, 0.03), True, "fast", "quicker and as good"),
        (0.8, (0.01, 0.1), True, "deep", "too few, or too alike"),
        (1, (0.1, 0), False, "deep", "too few examples"),
    ],
)
def test_auto_keeps_fast_only_where_it_is_shown_to_be_as_good(
    photos, recipes, monkeypatch, fast, gain, conclusive, chosen, because
):
    scores = replace(DEMO.evaluation, ap50=fast, ap50_interval=(fast - 0.05, 1), conclusive=conclusive)
    monkeypatch.setattr("foveate.core.training.validation.score", lambda *_: scores)
    monkeypatch.setattr("foveate.core.evaluation.metrics.ap50_gain", lambda *_: gain)
    model = training.train(photos)
    assert model.preset == chosen
    assert because in model.reason
    assert bool(recipes["deep"].runs) == (gain is not None)


@pytest.mark.parametrize(("gain", "full_runs"), [(-0.2, 0), (0.2, 2)])
def test_a_short_trial_is_repeated_in_full_only_if_it_wins(photos, recipes, monkeypatch, gain, full_runs):
    short, shares = Recorder(setting=1), []
    recipes["fast"].abridged = lambda _: short
    monkeypatch.setattr("foveate.core.training.validation.score", lambda *_: MIDDLING)
    monkeypatch.setattr("foveate.core.evaluation.metrics.ap50_gain", lambda *_: (gain, 0))
    training.train(photos, progress=lambda share, _: shares.append(share))
    assert (len(short.runs), len(recipes["fast"].runs)) == (1, full_runs)
    assert shares == sorted(shares)


def test_without_the_weights_auto_keeps_fast_and_says_why(photos, recipes):
    recipes["deep"].error = Unavailable("The weights are missing.")
    model = training.train(photos)
    assert model.preset == "fast"
    assert "The weights are missing." in model.reason


def test_there_must_be_something_to_learn(photos):
    with pytest.raises(InvalidInput, match="no labelled object"):
        training.train([replace(photos[0], xyxy=photos[0].xyxy[:0], labels=())])
    with pytest.raises(InvalidInput, match="Choose one of auto, fast"):
        training.train(photos, "quick")
