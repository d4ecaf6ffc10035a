from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from foveate.core import boxes, examples
from foveate.core.leakage import near_duplicates
from foveate.core.leakage.grouping import Grouping
from foveate.core.synthesis.sprites import Sprite
from foveate.core.training import holdout
from tests import pictures


def named(*label_sets, split=None, start=0):
    return [
        examples.Example(
            str(i),
            str(i),
            "photo",
            (9, 9),
            boxes.as_boxes([[0, 0, 9, 9]] * len(labels)),
            tuple(labels),
            bytes,
            split,
        )
        for i, labels in enumerate(label_sets, start)
    ]


def apart(these):
    return Grouping.of_sources(np.arange(len(these)))


def held_ids(these):
    return {these[i].id for i in holdout.folds(these, apart(these), 5)[0].held}


def test_turned_mirrored_and_resized_cutouts_share_a_source():
    rng, made = np.random.default_rng(0), []
    for _ in range(8):
        image = Image.fromarray(pictures.cutout("star", rng))
        turned = (
            image.rotate(angle, Image.Resampling.BICUBIC, expand=True) for angle in rng.uniform(0, 360, 2)
        )
        views = [image, image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), image.resize((80, 80)), *turned]
        made += [examples.single(pictures.png(view), "view.png", "star") for view in views]
    assert Grouping.of(made).sources.tolist() == np.repeat(range(8), 5).tolist()


def test_copies_of_a_photo_share_a_source_but_frames_of_a_fixed_camera_do_not():
    rng = np.random.default_rng(0)
    ground = pictures.ground(rng, (320, 320))
    frames = []
    for left in (20, 150):
        rgb = ground.copy()
        frames.append((rgb, pictures.paste(rgb, pictures.cutout("disc", rng, 12), left, 150)))
    rgb, (x0, y0, x1, y1) = frames[0]
    frames += [(rgb[:, ::-1], (320 - x1, y0, 320 - x0, y1)), (np.rot90(rgb), (y0, 320 - x1, y1, 320 - x0))]
    made = [examples.photo(pictures.jpeg(rgb), "a.jpg", box, ["disc"]) for rgb, box in frames]
    assert Grouping.of(made).sources.tolist() == [0, 1, 0, 0]


def test_roboflows_copies_are_known_by_name():
    names = [f"{stem}_jpg.rf.{digit * 32}.jpg" for stem, digit in ("x1", "y2", "x3")]
    made = pictures.photo_examples(3, size=(160, 160), side=48)
    assert Grouping.of([replace(e, name=n) for e, n in zip(made, names, strict=True)]).sources.tolist() == [
        0,
        1,
        0,
    ]


@pytest.mark.parametrize("seed", range(30))
def test_folds_keep_sources_whole_and_every_label_in_training(seed):
    rng = np.random.default_rng(seed)
    these = named(*(rng.choice(list("abcdef"), rng.integers(4)).tolist() for _ in range(rng.integers(1, 25))))
    sources = rng.integers(len(these), size=len(these))
    folds = holdout.folds(these, Grouping.of_sources(sources), 4, seed)
    for fold in folds:
        assert sorted([*fold.train, *fold.held]) == list(range(len(these)))
        assert not set(sources[fold.train]) & set(sources[fold.held])
        assert {x for i in fold.train for x in these[i].labels} == {x for e in these for x in e.labels}
    held = np.concatenate([fold.held for fold in folds])
    assert len(held) == len(set(held))


def test_a_fifth_of_each_label_is_held_out():
    these = named(*"a" * 20, *"b" * 10, *"cc", "d")
    fold = holdout.folds(these, apart(these), 5)[0]
    assert sorted(these[i].labels[0] for i in fold.held) == list("aaaabbc")


def test_new_examples_move_few_of_the_old():
    old = named(*"ab" * 50)
    assert held_ids(old) < held_ids(old + named(*"c" * 10, start=100))
    assert len(held_ids(old) - held_ids(old + named(*"ab" * 2, start=100))) <= 3


def test_a_validation_split_is_scored_less_its_copies_and_never_trained_on():
    these = named("a", "a") + named("a", "a", "b", split="validation", start=2)
    (fold,) = holdout.folds(these, Grouping.of_sources(np.array([0, 1, 2, 0, 3])), 5)
    assert (fold.train.tolist(), fold.held.tolist()) == ([0, 1, 4], [2])


@pytest.mark.parametrize("split", ["validation", "test"])
def test_a_set_that_is_all_of_one_split_is_split_like_any_other(split):
    assert len(held_ids(named(*"a" * 10, split=split))) == 2


@pytest.mark.parametrize("seed", range(30))
def test_what_is_tested_is_in_no_fold_and_is_a_copy_of_nothing_that_is(seed):
    rng = np.random.default_rng(seed)
    labelled = named(*(rng.choice(list("abc"), rng.integers(3)).tolist() for _ in range(20)))
    these = [replace(each, split=rng.choice([None, "train", "validation", "test"])) for each in labelled]
    sources = rng.integers(40, size=len(these))
    grouping = Grouping.of_sources(sources)
    tested, folds = holdout.for_testing(these, grouping), holdout.folds(these, grouping, 4, seed)
    used = np.concatenate([holdout.trainable(these), *(fold.held for fold in folds)])
    assert len(tested)
    assert {these[i].split for i in tested} == {"test"}
    assert not set(sources[tested]) & set(sources[used])


def test_copies_are_found_among_more_pictures_than_are_compared(monkeypatch):
    monkeypatch.setattr(near_duplicates, "ROWS_AT_ONCE", 4)
    monkeypatch.setattr(near_duplicates, "LOOKAHEAD", 8)
    rng = np.random.default_rng(0)
    originals = [pictures.ground(rng, (64, 64)) for _ in range(40)]
    views = [*originals, *(np.ascontiguousarray(np.rot90(rgb)) for rgb in originals)]
    found = near_duplicates.pairs(np.stack([near_duplicates.unrolled(view) for view in views]))
    assert sorted(np.sort(found).tolist()) == [[i, i + 40] for i in range(40)]


def test_a_cutout_is_decoded_once_for_finding_copies_and_for_learning():
    reads, data = [], pictures.png(Image.fromarray(pictures.cutout("star", np.random.default_rng(0))))
    example = replace(examples.single(data, "a.png", "star"), read=lambda: reads.append(1) or data)
    Grouping.of([example])
    assert (Sprite.of(example, 3).label_id, len(reads)) == (3, 1)
