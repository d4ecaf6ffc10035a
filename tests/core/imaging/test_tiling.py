"""Large images and crowded ones: the same answer in pieces, in memory that does not grow with them."""

import tracemalloc
from dataclasses import replace
from importlib.resources import files

import cv2
import numpy as np
import pytest

from foveate.core import model_file
from foveate.core.attention.saliency import Saliency
from foveate.core.errors import TooLarge
from foveate.core.fast import learned_attention
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.fast.pyramid import Pyramid
from foveate.core.imaging import images, tiling
from foveate.core.imaging.images import Picture
from foveate.core.imaging.tiling import Resized, in_tiles
from foveate.core.recipes import fast
from tests import pictures


def attention(scale=0.5):
    return LearnedAttention(
        fast.pretrained_localizer().networks, fast.pretrained_localizer().proposal_head, Pyramid(scale)
    )


@pytest.mark.parametrize("shape", [(125, 215), (1, 300), (193, 97), (20, 20)])
def test_a_map_made_in_tiles_has_no_seams(shape):
    def look(rows, columns):
        return cv2.blur(cells[rows, columns], (5, 5))[None]

    cells = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_allclose(in_tiles(look, shape, 48, 2), look(slice(None), slice(None)), atol=1e-5)


def test_the_glance_sees_a_large_image_in_tiles_as_it_would_whole(monkeypatch):
    picture = Picture.of(pictures.scene(np.random.default_rng(0), ["star"] * 20, (3400, 1100)).rgb)
    with monkeypatch.context() as small:
        small.setattr(learned_attention, "BLOCK", 128)
        small.setattr(learned_attention, "VOTE_TILE", 64)
        tiled = attention().attention_maps(picture).maps["centres"]
    monkeypatch.setattr(learned_attention, "BELIEF_TILE", 1000)
    np.testing.assert_allclose(tiled, attention().attention_maps(picture).maps["centres"], atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_a_crop_of_an_enlargement_is_the_same_whether_or_not_the_rest_is_computed(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    image, size = (
        rng.integers(256, size=(30, 40, 3), dtype=np.uint8),
        tuple(rng.integers(60, 160, 2).tolist()),
    )
    held = Resized.of(image, size)
    monkeypatch.setattr(tiling, "MAX_HELD_PIXELS", 0)
    lazy, part = Resized.of(image, size), [slice(start, start + 120) for start in rng.integers(50, size=2)]
    assert lazy.source is image
    np.testing.assert_allclose(lazy.crop(*part), held.crop(*part), atol=2)
    assert lazy.quartered().size == held.quartered().size


def test_four_times_the_enlarged_pixels_take_far_less_than_four_times_the_memory(monkeypatch):
    monkeypatch.setattr(tiling, "MAX_HELD_PIXELS", 0)
    monkeypatch.setattr(learned_attention, "BLOCK", 64)

    def peak(side):
        picture = Picture.of(pictures.ground(np.random.default_rng(0), (side, side)))
        tracemalloc.start()
        try:
            enlarging.windows(picture)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    enlarging = attention(4)
    assert peak(640) < 2 * peak(320)


@pytest.mark.parametrize("name", ["demo", "demo-paper"])
def test_windows_are_classified_in_batches_as_they_would_be_at_once(monkeypatch, name):
    detector = model_file.load((files("foveate.models") / f"{name}.safetensors").read_bytes()).detector
    picture = Picture.of(pictures.scene(np.random.default_rng(0), pictures.LABELS * 2).rgb)
    whole, look, sizes = detector.predict(picture), type(detector.memory).extract, []
    monkeypatch.setattr("foveate.core.detector.MAX_BATCH_VALUES", 2 * detector.memory.dimensions)
    monkeypatch.setattr(type(detector.memory), "extract", lambda *a: sizes.append(len(a[2].xyxy)) or look(*a))
    batched = detector.predict(picture)
    assert max(sizes) == 2 < sum(sizes)
    np.testing.assert_allclose(batched.xyxy, whole.xyxy, atol=0.01)
    np.testing.assert_allclose(batched.scores, whole.scores, atol=1e-4)


def test_an_image_that_needs_too_much_is_refused_from_its_header():
    jpeg = pictures.jpeg(np.zeros((4000, 5000, 3), np.uint8))
    with pytest.raises(TooLarge, match="up to 16 megapixels"):
        images.decode(jpeg[:1000], decode_scale=attention(4).decode_scale)


@pytest.mark.parametrize("make", [attention, Saliency])
def test_a_sliver_is_refused_because_padding_would_multiply_it(make):
    with pytest.raises(TooLarge, match="Cut it into parts"):
        make().decode_scale(1, 60_000_000)
    with pytest.raises(TooLarge, match="Cut it into parts"):
        make().windows(replace(Picture.of(np.zeros((1, 1, 3), np.uint8)), size=(60_000_000, 1)))
