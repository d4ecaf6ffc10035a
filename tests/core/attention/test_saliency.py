import tracemalloc

import cv2
import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.attention import contrast, regions, windows
from foveate.core.attention.saliency import Saliency
from foveate.core.imaging.images import Picture
from tests import pictures


def floats(rows):
    return np.array(rows, np.float32)


def test_contrast_is_the_mean_difference_from_the_neighbours():
    means = np.zeros((3, 3, 1), np.float32)
    means[1, 1] = 15
    assert contrast.feature_contrast(means)[..., 0].tolist() == [[5, 3, 5], [3, 15, 3], [5, 3, 5]]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_suppression_is_the_product_of_the_smallest_eigenvalues(count):
    cues = np.random.default_rng(0).random((3, 3, 3), np.float32)
    expected = np.sort(np.linalg.eigvalsh(np.cov(cues.reshape(9, 3).T)))[:count].prod()
    assert contrast.saliency_map(cues, count, 0)[1, 1] == pytest.approx(expected * cues[1, 1].sum(), rel=1e-3)


def test_tiles_leave_no_seams(monkeypatch):
    rgb = np.random.default_rng(0).integers(256, size=(75, 99, 3), dtype=np.uint8)
    whole = contrast.patch_means(rgb, 8)
    monkeypatch.setattr(contrast, "TILE", 32)
    assert contrast.patch_means(rgb, 8) == pytest.approx(whole, abs=1e-3)


def test_a_blob_stays_a_keypoint_also_on_a_seam_and_a_speck_does_not():
    grey = np.zeros((200, 1200), np.uint8)
    cv2.circle(grey, (1024, 100), 14, 255, -1)
    cv2.circle(grey, (200, 100), 3, 255, -1)
    assert regions.keypoints(grey)[:, 0].min() < 300
    [(x, y, sigma)] = regions.stable_keypoints(grey, 4)
    assert (x, y, sigma) == pytest.approx((1024, 100, 14 / 2**0.5), abs=3)


def test_a_keypoint_adds_one_gaussian_template():
    region = regions.region_map(floats([[84, 44, 16]]), (16, 20), 1 / 8)
    assert region.sum() == pytest.approx(1)
    assert np.count_nonzero(region) == 11**2
    assert region[5, 10] == pytest.approx(1 / (8 * np.pi), rel=0.02)


def test_maxima_come_highest_first_and_a_plateau_is_one():
    saliency = floats([[0.5, 0.5, 0, 0, 0.1], [0, 0, 0, 0, 0], [0, 0, 0, 1, 0.9]])
    points, heights = windows.regional_maxima(saliency, 0.2)
    assert (points.tolist(), heights.tolist()) == ([[3.5, 2.5], [1, 0.5]], [1, 0.5])


def test_a_centroid_weighs_only_its_own_window():
    features = np.zeros((10, 10), np.float32)
    features[1, 1], features[1, 3], features[9, 9] = 1, 3, 100
    assert windows.centroids(features, floats([[1, 1], [8, 2]]), 6).tolist() == [[3, 1.5], [8, 2]]


@pytest.mark.parametrize("seed", range(5))
def test_no_close_centroids_are_left_after_merging(seed):
    rng = np.random.default_rng(seed)
    points, heights = 500 * rng.random((60, 2), np.float32), rng.random(60, np.float32)
    merged, peaks = windows.merge(points, heights, 64)
    assert np.linalg.norm(merged[:, None] - merged, axis=-1)[np.triu_indices(len(merged), 1)].min() >= 64
    assert peaks.max() == heights.max()


def test_merged_centroids_meet_in_their_mean():
    merged, _ = windows.merge(floats([[0, 0], [30, 0], [200, 0], [30, 30]]), np.ones(4, np.float32), 64)
    assert sorted(merged.tolist()) == [[20, 10], [200, 0]]


def test_windows_stay_inside_or_centre_a_small_image():
    xyxy = windows.clamp(floats([[5, 10], [200, 10], [299, 90]]), 128, 300, 100)
    assert xyxy.tolist() == [[0, -14, 128, 114], [136, -14, 264, 114], [172, -14, 300, 114]]


@pytest.mark.parametrize("ground", ["black", "noise", "grey"])
def test_nearly_every_object_gets_one_window(ground):
    rng, windows_per_scene, best = np.random.default_rng(0), [], []
    for _ in range(8):
        scene = pictures.scene(
            rng, background=None if ground == "noise" else np.zeros((512, 512, 3), np.uint8)
        )
        rgb = np.dstack([scene.rgb.max(-1)] * 3) if ground == "grey" else scene.rgb
        overlaps = boxes.iou(Saliency().windows(Picture.of(rgb)).xyxy, scene.xyxy)
        windows_per_scene.append(len(overlaps))
        best += overlaps.max(0).tolist()
    assert np.mean(windows_per_scene) == pytest.approx(3, abs=0.5)
    assert np.mean(np.greater(best, 0.4)) > 0.8


@pytest.mark.parametrize("shape", [(1, 1), (8, 10_000), (10_000, 8), (300, 300)])
def test_a_blank_image_of_any_shape_has_no_windows(shape):
    attention_maps = Saliency().attention_maps(Picture.of(np.full((*shape, 3), 90, np.uint8)))
    assert attention_maps.windows.xyxy.shape == (0, 4)
    assert all(np.isfinite(values).all() for values in attention_maps.maps.values())


def test_an_object_in_12_megapixels_is_found_in_less_memory_than_twice_the_image():
    rgb = np.zeros((3000, 4000, 3), np.uint8)
    box = pictures.paste(rgb, pictures.cutout("disc", np.random.default_rng(0)), 1984, 960)
    tracemalloc.start()
    found = Saliency().windows(Picture.of(rgb))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert boxes.iou(found.xyxy, boxes.as_boxes(box)).item() > 0.5
    assert peak < 2 * rgb.nbytes
