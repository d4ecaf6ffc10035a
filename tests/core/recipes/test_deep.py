"""With the real weights, at a fraction of the usual effort."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import skimage.data

from foveate.core import boxes, examples, model_file, training
from foveate.core.deep import dinov2
from foveate.core.errors import InvalidInput
from foveate.core.evaluation import matching
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture
from foveate.core.progress import silent
from foveate.core.recipes.deep import DeepRecipe, scenes
from foveate.core.recipes.deep.crop_sampler import CropSampler
from foveate.core.recipes.feature_cache import FeatureCache
from tests import pictures
from tests.pictures import LABELS

pytestmark = pytest.mark.slow


def learn(taught, effort, **options):
    labels = tuple(sorted({label for example in taught for label in example.labels}))
    return DeepRecipe(effort).learn(taught, labels, np.random.default_rng(0), **options)


def right_and_wrong(detector, rgb, xyxy, labels):
    hits = matching.match(detector.detect(Picture.of(rgb)), boxes.as_boxes(xyxy), labels) >= 0
    return int(hits.sum()), int((~hits).sum())


@pytest.fixture(scope="module")
def model():
    return training.train(pictures.cutout_examples(count=8), DeepRecipe(effort=0.4))


def test_taught_from_cutouts_it_finds_new_objects_on_a_photo(model):
    scene = pictures.scene(
        np.random.default_rng(5), LABELS * 2, background=skimage.data.retina()[400:912, 400:912]
    )
    assert right_and_wrong(model.detector, scene.rgb, scene.xyxy, scene.labels) == (6, 0)
    assert model.evaluation.ap50 > 0.85


def test_an_object_that_fills_the_frame_gets_one_box(model):
    rng = np.random.default_rng(1)
    rgb = pictures.ground(rng, (800, 800))
    box = pictures.paste(rgb, pictures.cutout(LABELS[1], rng, 760), 20, 20)
    assert right_and_wrong(model.detector, rgb, box, LABELS[1:2]) == (1, 0)


def test_crowded_objects_get_one_box_each_across_the_seams_of_tiles(model):
    rng = np.random.default_rng(2)
    rgb, labels = pictures.ground(rng, (2000, 600)), LABELS * 40
    places = [(x, y) for x in range(0, 2000, 100) for y in range(0, 600, 100)]
    xyxy = [
        pictures.paste(rgb, pictures.cutout(label, rng, 100), *at)
        for label, at in zip(labels, places, strict=True)
    ]
    right, wrong = right_and_wrong(model.detector, rgb, xyxy, labels)
    assert right >= 110
    assert wrong <= 4


@pytest.mark.parametrize("shape", [(1, 1), (8, 10_000), (300, 400)])
def test_blank_and_noise_hold_nothing(model, shape):
    noise = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    for rgb in (noise, noise * 0):
        assert len(model.detector.detect(Picture.of(rgb))) == 0


def test_it_classifies_and_shows_its_attention(model):
    scene = pictures.scene(np.random.default_rng(3), LABELS[2:], (150, 150))
    assert model.detector.labels[model.detector.classify(Picture.of(scene.rgb)).argmax()] == LABELS[2]
    attention_maps = model.detector.attention.attention_maps(Picture.of(scene.rgb))
    assert boxes.iou(scene.xyxy, attention_maps.windows.xyxy).max() > 0.6


def test_its_file_names_the_weights_and_gives_the_same_detections(model):
    data, picture = model_file.dump(model), Picture.of(pictures.scene(np.random.default_rng(4)).rgb)
    assert model_file.load(data).detector.detect(picture).xyxy == pytest.approx(
        model.detector.detect(picture).xyxy
    )
    with pytest.raises(InvalidInput, match="facebook/dinov2-small@ed25f3a"):
        model_file.load(data.replace(b"dinov2-small@ed25f3a", b"dinov2-small@0000000"))


def test_corrected_labels_are_learned_from_the_noted_views(monkeypatch):
    photos, features = pictures.photo_examples(4), FeatureCache()
    first = learn(photos, 0.25, features=features)
    swap = dict(zip(LABELS, LABELS[1:] + LABELS[:1], strict=True))
    corrected = [replace(photo, labels=tuple(swap[label] for label in photo.labels)) for photo in photos]
    with monkeypatch.context() as patched:
        patched.setattr(dinov2, "tokens", lambda *_: pytest.fail("a view was computed again"))
        second = learn(corrected, 0.25, start=first, features=features)
    scene = pictures.scene(np.random.default_rng(9))
    assert right_and_wrong(first, scene.rgb, scene.xyxy, scene.labels) == (3, 0)
    assert right_and_wrong(second, scene.rgb, scene.xyxy, [swap[label] for label in scene.labels]) == (3, 0)


def test_one_photo_teaches_a_tight_box_with_no_help_from_detr():
    coffee, cup = skimage.data.coffee(), [170, 18, 412, 285]
    detector = learn([examples.photo(pictures.jpeg(coffee), "cup", [cup], ["cup"])], 0.5)
    assert detector.attention.proposer is None
    found = detector.detect(Picture.of(cv2.flip(coffee, 1)), 0.1)
    assert boxes.iou(found.xyxy[:1], boxes.as_boxes([188, 18, 430, 285])) > 0.8


def test_detr_is_taken_on_only_for_the_labels_that_it_boxes_better(model):
    """The head of `model` has seen only cut-outs of shapes. DETR knows a cup, but no patch of a table."""
    coffee, xyxy = skimage.data.coffee(), np.array([[170, 18, 412, 285], [480, 230, 590, 340]])
    photos = [
        examples.photo(pictures.jpeg(coffee[:, n:]), "cup", xyxy - [n, 0, n, 0], LABELS[:2])
        for n in (0, 20, 40, 60)
    ]
    [chosen] = DeepRecipe().selected([(model.detector, photos)], FeatureCache(), silent)
    assert chosen.attention.proposer.labels == (True, False, False)


def test_images_labelled_as_a_whole_are_classified():
    rng = np.random.default_rng(0)
    grounds = {name: np.dstack([getattr(skimage.data, name)()] * 3) for name in ("brick", "grass", "gravel")}

    def part(name, top):
        left = rng.integers(350)
        return grounds[name][top : top + 150, left : left + 150]

    taught = [
        examples.single(pictures.jpeg(part(name, top)), name, name, "window")
        for name in grounds
        for top in range(0, 150, 30)
    ]
    detector = learn(taught, 0.2)
    for name in grounds:
        shares = detector.classify(Picture.of(images.resize(part(name, 350), (300, 200))))
        assert detector.labels[shares.argmax()] == name


def test_a_background_that_is_added_stops_its_false_alarm():
    taught, features = pictures.cutout_examples(count=4), FeatureCache()
    rgb = pictures.ground(np.random.default_rng(0), (256, 256))
    pictures.paste(rgb, pictures.cutout("star", np.random.default_rng(0))[..., [0, 2, 1, 3]], 60, 60)
    decoy = examples.single(pictures.png(rgb), "decoy.png", "_background")
    first = learn(taught, 0.2, features=features)
    assert len(first.detect(decoy.picture()))
    assert not len(learn([*taught, decoy], 0.2, start=first, features=features).detect(decoy.picture()))


def test_a_cached_scene_is_not_used_without_the_example_that_is_its_background(monkeypatch):
    monkeypatch.setattr(dinov2, "tokens", lambda rgb: rgb[:: dinov2.CELL, :: dinov2.CELL])
    monkeypatch.setattr(scenes, "OWN_BACKGROUNDS_PER_PHOTO", 1)
    cutouts, features, rng = pictures.cutout_examples(count=2), FeatureCache(), np.random.default_rng(0)
    empty = examples.in_memory(pictures.ground(rng), boxes.as_boxes([]), [])

    def cached_scenes(taught):
        sampler = CropSampler.of(taught, LABELS, features, np.random.default_rng(0))
        return {id(view.tokens) for view in scenes.of_singles(sampler, cutouts, 8000, rng, silent)}

    before, after = cached_scenes([*cutouts, empty]), cached_scenes(cutouts)
    own = {id(array) for key, array in features.in_use({empty.id}).items() if key.endswith("/tokens")}
    assert own <= before
    assert len(own) > 3
    assert not own & after
    assert before - own <= after
