import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from foveate.core import examples, model_file
from foveate.core.detector import Detector
from foveate.core.errors import InvalidInput
from foveate.core.evaluation import matching
from foveate.core.htm.architecture import LevelPlan
from foveate.core.imaging.images import Picture
from foveate.core.recipes.paper import PaperRecipe, training_windows
from tests import pictures

LABELS = pictures.LABELS
REQUEST = TypeAdapter(PaperRecipe)
SMALL = PaperRecipe(levels=(LevelPlan(centres=32, groups=8),))


def learn(recipe, taught, labels=LABELS):
    return recipe.learn(taught, labels, np.random.default_rng(0))


def right_fraction(detector, scenes):
    found = [matching.match(detector.detect(Picture.of(s.rgb)), s.xyxy, s.labels, 0.3) for s in scenes]
    return (np.concatenate(found) >= 0).sum() / sum(len(scene.labels) for scene in scenes)


@pytest.fixture(scope="module")
def detector():
    learned = learn(PaperRecipe(), pictures.cutout_examples(LABELS, 8))
    return model_file.parse(model_file.dump(learned), Detector)


def test_the_default_is_the_papers_system(detector):
    networks = detector.memory.networks
    assert [network.sensor.kind for network in networks] == ["canny", "gld", "colour"]
    assert {(n.levels[0].grid, len(n.levels[0].nodes[0].spatial.centres)) for n in networks} == {(16, 512)}


def test_it_finds_and_names_new_objects_by_six_votes(detector):
    rng = np.random.default_rng(1)
    scenes = [pictures.scene(rng, background=np.zeros((512, 512, 3), np.uint8)) for _ in range(8)]
    assert right_fraction(detector, scenes) > 0.6  # guessing gives a third
    votes = 6 * detector.detect(Picture.of(scenes[0].rgb)).confidence
    assert votes == pytest.approx(votes.round())


@pytest.mark.parametrize("shape", [(1, 1), (40, 50), (8, 3000)])
def test_an_image_smaller_than_a_window_is_answered(detector, shape):
    rgb = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    rgb[:, : shape[1] * 2 // 3] = 0
    found = detector.detect(Picture.of(rgb))
    assert len(found) or shape == (1, 1)
    assert ((found.xyxy >= 0) & (found.xyxy <= shape[::-1] * 2)).all()
    assert detector.classify(Picture.of(rgb)).sum() == pytest.approx(1)


def test_it_learns_from_boxed_photos():
    rng = np.random.default_rng(1)
    assert (
        right_fraction(learn(SMALL, pictures.photo_examples(8)), [pictures.scene(rng) for _ in range(8)])
        > 0.5
    )


def test_one_seed_gives_one_model():
    taught = pictures.cutout_examples(LABELS, 1)
    assert model_file.dump(learn(SMALL, taught)) == model_file.dump(learn(SMALL, taught))


def test_one_blank_example_still_gives_a_model_that_loads():
    black = np.zeros((9, 9, 3), np.uint8)
    learned = learn(
        PaperRecipe(), [examples.single(pictures.png(black), "a.png", "night", "window")], ("night",)
    )
    assert model_file.parse(model_file.dump(learned), Detector).classify(Picture.of(black + 255)) == [1]


def test_a_cutout_is_trimmed_and_fills_its_window():
    rgba = np.pad(np.full((20, 40, 4), 255, np.uint8), ((3, 70), (50, 9), (0, 0)))
    taught = [examples.single(pictures.png(rgba), "a.png", "bar", "cutout")]
    [window], _ = training_windows(taught, ("bar",), 10, np.random.default_rng(0))
    assert (window[32:96] == 255).all()
    assert window.mean() == 255 / 2


def test_a_large_set_is_thinned_without_losing_a_rare_label():
    taught = [*pictures.cutout_examples(LABELS[:2], 6), *pictures.cutout_examples(LABELS[2:], 1)]
    windows, label_ids = training_windows(taught, LABELS, 7, np.random.default_rng(0))
    assert (len(windows), np.bincount(label_ids).tolist()) == (7, [3, 3, 1])


def test_negative_examples_alone_are_refused():
    with pytest.raises(InvalidInput, match="no labelled object"):
        learn(SMALL, [examples.photo(pictures.png(np.zeros((9, 9, 3), np.uint8)), "a.png", [], [])])


def test_a_request_names_its_sensors_and_levels():
    recipe = REQUEST.validate_json("""{
        "sensors": [{"kind": "colour", "space": "uvw"}, {"kind": "glc"}],
        "levels": [{"centres": 16, "groups": 8}, {"grid": 2, "centres": 4, "groups": 4, "shared": false}]
    }""")
    assert REQUEST.validate_json(REQUEST.dump_json(recipe)) == recipe
    assert learn(recipe, pictures.cutout_examples(LABELS, 1)).memory.dimensions == 2 * 2**2 * 4


@pytest.mark.parametrize(
    "body",
    [
        {"sensors": []},
        {"sensors": [{"kind": "sonar"}]},
        {"sensors": [{"kind": "glc"}] * 5},
        {"sensors": [{"kind": "colour", "space": "hsv"}]},
        {"sensors": [{"kind": "colour", "spcae": "rgb"}]},
        {"sensors": [{"kind": "canny", "blur": float("nan")}]},
        {"levels": [{"grid": 12}]},
        {"levels": [{"grid": 4}, {"grid": 16}]},
        {"levels": [{"centres": 10**6}]},
        {"levels": [{"centres": 8, "groups": 9}]},
        {"levels": [{"shared": False}]},
        {"levels": [{"grid": 32, "groups": 256}]},
        {"levels": [{"centers": 8}]},
        {"neighbours": 0},
        {"level": []},
    ],
)
def test_a_request_out_of_bounds_or_misspelt_is_refused(body):
    with pytest.raises(ValidationError):
        REQUEST.validate_python(body)
