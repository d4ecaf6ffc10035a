"""The `fast` preset, trained for real on synthetic objects."""

from itertools import islice, product

import cv2
import numpy as np
import pytest
from PIL import Image

from foveate.core import boxes, examples, model_file, parallel, training
from foveate.core.evaluation import matching
from foveate.core.imaging.images import Picture
from foveate.core.recipes import fast
from foveate.core.synthesis import copy_paste
from foveate.core.synthesis.distractors import distractors
from tests import pictures


@pytest.fixture(scope="module")
def model():
    return model_file.load(model_file.dump(training.train(pictures.cutout_examples(count=8), "fast")))


def scores(detector, scenes, min_iou=0.5):
    """Precision and recall."""
    found = [detector.detect(Picture.of(scene.rgb)) for scene in scenes]
    right = sum(
        (matching.match(d, s.xyxy, s.labels, min_iou) >= 0).sum() for d, s in zip(found, scenes, strict=True)
    )
    return right / max(1, sum(map(len, found))), right / sum(len(scene.labels) for scene in scenes)


class TestFromCutouts:
    @pytest.mark.parametrize("side", [56, 128, 220])
    def test_unseen_objects_get_tight_boxes_at_any_size(self, model, side):
        rng = np.random.default_rng(side)
        assert min(scores(model.detector, [pictures.scene(rng, side=side) for _ in range(10)], 0.7)) >= 0.9

    def test_an_object_that_fills_the_frame_gets_one_box(self, model):
        rng = np.random.default_rng(0)
        scenes = [pictures.scene(rng, [label], (900, 900), 780) for label in pictures.LABELS]
        assert scores(model.detector, scenes) == (1, 1)

    def test_a_small_object_on_the_seams_of_a_12_megapixel_photo_gets_one_box(self, model):
        rng = np.random.default_rng(0)
        rgb = pictures.ground(rng, (4000, 3000))
        box = pictures.paste(rgb, pictures.cutout("star", rng, 80), 2560 - 40, 2560 - 40)
        assert scores(model.detector, [pictures.Scene(rgb, boxes.as_boxes(box), ("star",))]) == (1, 1)

    def test_600_objects_get_600_boxes(self, model):
        scene = pictures.scene(np.random.default_rng(0), ["disc"] * 600, (2700, 1800), 80)
        assert scores(model.detector, [scene]) == (1, 1)

    @pytest.mark.parametrize("size", [(1, 1), (10_000, 8), (8, 3000), (40, 30), (512, 512)])
    def test_blank_and_noise_hold_nothing(self, model, size):
        rng = np.random.default_rng(0)
        static = rng.integers(256, size=(*size[::-1], 3), dtype=np.uint8)
        for rgb in static, static * 0, static | 255, pictures.ground(rng, size):
            assert not len(model.detector.detect(Picture.of(rgb)))
            assert model.detector.classify(Picture.of(rgb)).sum() <= 1

    def test_a_picture_of_one_object_is_classified(self, model):
        for example in pictures.cutout_examples(count=2, seed=9):
            confidence = model.detector.classify(example.picture())
            assert model.detector.labels[confidence.argmax()] == example.labels[0]
            assert confidence.max() > 0.5

    def test_attention_shows_its_peaks_on_the_objects(self, model):
        scene = pictures.scene(np.random.default_rng(0))
        attention_maps = model.detector.attention.attention_maps(Picture.of(scene.rgb))
        gaps = np.linalg.norm(boxes.centres(scene.xyxy)[:, None] - attention_maps.maxima, axis=2).min(1)
        assert gaps.max() < 24

    def test_whole_shapes_leave_the_primer_as_it_is(self, model):
        assert model_file.dump(model.detector.attention.net) == model_file.dump(
            fast.pretrained_localizer().proposal_head
        )

    def test_a_lone_request_and_one_among_others_get_the_same_answer(self, model):
        picture = Picture.of(pictures.scene(np.random.default_rng(0)).rgb)
        alone = model.detector.detect(picture)
        with parallel.claimed(2):
            crowded = model.detector.detect(picture)
        np.testing.assert_allclose(np.sort(alone.xyxy, 0), np.sort(crowded.xyxy, 0), atol=0.01)

    def test_scores_count_the_users_examples_and_not_the_scenes_made_of_them(self, model):
        assert model.evaluation.ap50 > 0.8
        assert model.evaluation.images == 12
        assert not model.evaluation.conclusive


@pytest.mark.slow
def test_an_object_of_loose_pieces_gets_one_box():
    dots = np.zeros((100, 100, 4), np.uint8)
    for centre in product((16, 83), repeat=2):
        cv2.circle(dots, centre, 16, (250, 120, 0, 255), cv2.FILLED)
    detector = training.train(
        [examples.single(pictures.png(Image.fromarray(dots)), "", "dots")], "fast"
    ).detector
    rng, scenes = np.random.default_rng(0), []
    for rgb in (pictures.ground(rng) for _ in range(10)):
        box = pictures.paste(rgb, dots, *rng.integers(300, size=2).tolist())
        scenes.append(pictures.Scene(rgb, boxes.as_boxes(box), ("dots",)))
    assert min(scores(detector, scenes)) >= 0.9


@pytest.mark.slow
def test_one_label_from_one_cutout():
    model = training.train(pictures.cutout_examples(["star"], 1), "fast")
    rng = np.random.default_rng(1)
    assert min(scores(model.detector, [pictures.scene(rng, ["star"] * 7) for _ in range(5)])) >= 0.9
    assert not len(model.detector.detect(Picture.of(pictures.ground(rng))))
    assert model.evaluation.ap50 is None


@pytest.mark.slow
def test_in_boxed_photos_what_has_no_box_is_background_and_small_objects_set_the_resolution():
    rng = np.random.default_rng(0)

    def photo():
        scene = pictures.scene(rng, ["disc", "star", "gear"] * 4, (400, 300), 26)
        boxed = np.array(scene.labels) != "gear"
        return pictures.Scene(scene.rgb, scene.xyxy[boxed], ("disc", "star") * 4)

    taught = [examples.in_memory(s.rgb, s.xyxy, s.labels) for s in (photo() for _ in range(10))]
    assert min(scores(training.train(taught, "fast").detector, [photo() for _ in range(5)])) >= 0.9


@pytest.mark.slow
def test_images_that_are_labelled_as_a_whole_are_classified():
    rng = np.random.default_rng(0)

    def cloth(label):
        streaks = rng.integers(256, size=(2, 40, 3) if label == "upright" else (40, 2, 3), dtype=np.uint8)
        return examples.single(pictures.png(cv2.resize(streaks, (200, 150))), "", label, "window")

    detector = training.train([cloth(label) for label in ("level", "upright") * 10], "fast").detector
    for example in map(cloth, ("level", "upright") * 10):
        assert detector.labels[detector.classify(example.picture()).argmax()] == example.labels[0]


@pytest.mark.slow
def test_backgrounds_that_are_added_before_a_retraining_stop_their_false_alarms(tmp_path):
    def fires(model, photo):
        return bool(len(model.detector.detect(photo.picture(model.detector.decode_scale))))

    def decoy(stranger):
        rgb = copy_paste.compose(pictures.ground(rng, (256, 256)), [(stranger, 110)], False, rng).rgb
        return examples.single(pictures.jpeg(rgb), "decoy.jpg", "_background")

    rng, taught = np.random.default_rng(0), pictures.cutout_examples(count=8)
    first = training.train(taught, "fast", cache=tmp_path)
    photos = map(decoy, islice(distractors(rng, held_out=True), 2000))
    decoys = list(islice((photo for photo in photos if fires(first, photo)), 12))
    assert len(decoys) == 12
    again = training.train(taught + decoys, "fast", cache=tmp_path)
    assert not any(fires(again, photo) for photo in decoys)
    assert min(scores(again.detector, [pictures.scene(rng) for _ in range(10)])) >= 0.9


@pytest.mark.slow
def test_a_fresh_training_depends_only_on_the_seed_and_the_examples(tmp_path):
    taught = pictures.cutout_examples(count=4)
    training.train(taught[1:], "fast", cache=tmp_path)
    fresh = training.train(taught, "fast", cache=tmp_path, fresh=True)
    assert model_file.dump(fresh) == model_file.dump(training.train(taught[::-1], "fast"))
