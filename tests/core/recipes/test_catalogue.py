"""With DINOv2's real weights, on packs that differ only in their print."""

from dataclasses import replace
from itertools import cycle

import cv2
import numpy as np
import pytest

from foveate.core import boxes, evaluation, examples, model_file, presets, training
from foveate.core.recipes.catalogue import CatalogueRecipe
from foveate.core.synthesis import shelves
from foveate.core.synthesis.sprites import Sprite
from foveate.core.training import selection
from tests import pictures

RECIPE = CatalogueRecipe(effort=0.4)


def pack(number):
    rng = np.random.default_rng(number)
    rgb = np.full((150, 100, 3), rng.integers(20, 230, 3), np.uint8)
    for y in 35, 75, 115:
        cv2.circle(
            rgb,
            (int(rng.integers(20, 80)), y),
            int(rng.integers(10, 30)),
            rng.integers(256, size=3).tolist(),
            -1,
        )
        word = "".join(rng.choice(list("ABCDEFGHKLMNOPRSTUZ"), 4))
        cv2.putText(rgb, word, (8, y), rng.integers(256, size=3).tolist(), cv2.FontFace("sans"), 28, 800)
    return rgb


def shots(numbers):
    on_white = (np.pad(pack(n), [(20,), (20,), (0,)], constant_values=255) for n in numbers)
    return [
        examples.single(pictures.jpeg(rgb), "shot.jpg", f"pack {n}")
        for n, rgb in zip(numbers, on_white, strict=True)
    ]


def shelf(numbers):
    """Two rows of up to six, in dimmer light."""
    rgb, xyxy = np.full((400, 660, 3), 40, np.uint8), []
    rgb[170:200] = rgb[370:] = 170
    for place, number in enumerate(numbers):
        left, top = 8 + place % 6 * 108, 20 + place // 6 * 200
        rgb[top : top + 150, left : left + 100] = pack(number) * 0.85
        xyxy.append([left, top, left + 100, top + 150])
    return examples.photo(pictures.jpeg(rgb), "shelf.jpg", xyxy, [f"pack {n}" for n in numbers])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    return model_file.load(model_file.dump(training.train(shots(range(14)), RECIPE, cache=cache))), cache


@pytest.mark.slow
def test_facings_are_found_and_named_and_untaught_ones_get_no_name(trained):
    detector = trained[0].detector
    scores = evaluation.score(detector, [shelf(range(12))])
    assert (scores.precision, scores.recall) == (1, 1)
    assert len(detector.detect(shelf(range(100, 112)).picture())) <= 2


@pytest.mark.slow
def test_a_product_is_added_renamed_and_removed_with_no_new_box_head(trained):
    (before, cache), taught = trained, shots(range(1, 15))
    taught[0] = replace(taught[0], labels=("renamed",))
    after = training.train(taught, RECIPE, cache=cache).detector
    assert model_file.dump(after.attention) == model_file.dump(before.detector.attention)
    found = after.detect(shelf([1, 14, 5]).picture())
    assert [found.labels[i] for i in np.argsort(found.xyxy[:, 0])] == ["renamed", "pack 14", "pack 5"]


@pytest.mark.slow
def test_a_product_that_is_only_boxed_in_a_photo_joins_the_pack_shots():
    detector = training.train([*shots(range(12)), shelf([50, 1, 2, 51])], RECIPE).detector
    assert evaluation.score(detector, [shelf([7, 8, 51, 9, 50, 10, 11])]).recall == 1


@pytest.mark.parametrize(
    ("labels", "each", "expected"), [(12, 1, True), (12, 2, True), (12, 3, False), (11, 1, False)]
)
def test_auto_takes_many_labels_with_few_pictures_for_a_catalogue(labels, each, expected):
    [shot] = shots([0])
    taught = [replace(shot, labels=(str(n),)) for n in range(labels)] * each
    assert (presets.Preset.catalogue in selection.recipes("auto", taught)) == expected


@pytest.mark.parametrize("seed", range(4))
def test_a_composed_facing_has_the_box_of_what_shows_of_it(seed):
    rng = np.random.default_rng(seed)
    green = Sprite(np.full((60, 40, 4), (0, 255, 0, 255), np.uint8), 0, "")
    made = shelves.compose(np.zeros((200, 200, 3), np.uint8), cycle([green]), 50, rng)
    assert len(made.xyxy) == len(made.sprites) >= 6
    assert (made.xyxy == boxes.clip(made.xyxy, 200, 200)).all()
    for left, top, right, bottom in made.xyxy.astype(int):
        red, own, _ = np.median(made.rgb[top:bottom, left:right], (0, 1))
        assert own > red + 40
