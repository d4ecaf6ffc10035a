"""Frames of a video stay on one side of a split, and other photos that merely look alike do not."""

from dataclasses import replace

import numpy as np
import pytest

from foveate.core import examples
from foveate.core.leakage.grouping import Grouping
from foveate.core.training import holdout
from tests import pictures


def photo(scene):
    return examples.photo(pictures.jpeg(scene.rgb), "photo.jpg", scene.xyxy, scene.labels)


@pytest.mark.parametrize(("step", "seed"), [(40, 0), (80, 1), (160, 2)])
def test_no_training_frame_shows_half_of_a_held_out_one_whatever_their_names(step, seed):
    frames = pictures.video(32, step, seed)
    order = np.random.default_rng(seed).permutation(len(frames))
    shuffled = [
        replace(frames[i], name=f"{n}.jpg" if step < 100 else frames[i].name) for n, i in enumerate(order)
    ]
    folds = holdout.folds(shuffled, Grouping.of(shuffled), 4, seed)
    assert len(folds) > 1
    for fold in folds:
        assert not fold.leaks
        assert np.abs(order[fold.train, None] - order[fold.held]).min() * step > 160
        assert len(fold.train) >= 8


@pytest.mark.parametrize("has_boxes", [True, False])
def test_a_fixed_camera_s_photos_do_not_overlap_once_the_objects_have_moved(has_boxes):
    rng = np.random.default_rng(0)
    table = pictures.textured(rng, (320, 320))
    photos = [photo(pictures.scene(rng, side=48, background=table)) for _ in range(8)]
    if not has_boxes:
        photos = [examples.single(each.read(), each.name, "table", "window") for each in photos]
    assert len(set(Grouping.of(photos).blocks)) == 8


def test_photos_of_one_object_in_other_places_do_not_overlap():
    rng = np.random.default_rng(0)
    card, photos = np.dstack([pictures.textured(rng, (120, 120)), np.full((120, 120), 255, np.uint8)]), []
    for _ in range(6):
        rgb = pictures.textured(rng, (320, 320))
        box = pictures.paste(rgb, card, *rng.integers(200, size=2).tolist())
        photos.append(photo(pictures.Scene(rgb, [box], ("card",))))
    assert len(set(Grouping.of(photos).blocks)) == 6


def test_frames_that_are_labelled_as_a_whole_overlap_too():
    frames = [examples.single(each.read(), each.name, "shelf", "window") for each in pictures.video(4, 20)]
    assert len(set(Grouping.of(frames).groups)) == 1


@pytest.mark.parametrize("split", ["validation", "test"])
def test_a_users_split_is_scored_without_the_frames_that_overlap_training(split):
    frames = [replace(each, split=split if n > 3 else None) for n, each in enumerate(pictures.video(10, 160))]
    grouping = Grouping.of(frames)
    scored = (
        holdout.for_testing(frames, grouping)
        if split == "test"
        else holdout.folds(frames, grouping, 4)[0].held
    )
    assert scored.tolist() == [5, 6, 7, 8, 9]
