from dataclasses import replace

import numpy as np
import pytest

from foveate.core.classifiers.coupled_knn import STEPS, CoupledKnn, Samples, vote

LABEL_IDS = np.array([0, 0, 1, 1, 2, 2])
CODES = np.random.default_rng(0).integers(STEPS + 1, size=(6, 300), dtype=np.uint8)


def votes(*distances):
    return vote([np.array([each], np.float32) for each in distances], LABEL_IDS, 3, 2)[0]


def test_the_most_votes_win_over_the_closest_neighbour():
    shares = votes([0.1, 9, 5, 9, 9, 9], [9, 9, 5, 5, 9, 9], [9, 9, 9, 9, 1, 1])
    assert shares == pytest.approx([1 / 6, 3 / 6, 2 / 6])


@pytest.mark.parametrize("closest", range(3))
def test_the_closest_neighbour_breaks_a_tie(closest):
    distances = np.where(np.arange(3)[:, None] == LABEL_IDS, 2.0, 9.0)
    distances[closest, 2 * closest] = 1
    assert votes(*distances).argmax() == closest
    assert votes(*distances) == pytest.approx(1 / 3)


def test_only_the_tied_labels_take_part_in_the_tie_rule():
    shares = votes([9, 9, 3, 9, 0.1, 9], [4, 4, 9, 9, 9, 9], [9, 9, 5, 9, 9, 8], [9, 5, 9, 5, 9, 9])
    assert shares.argmax() == 1
    assert shares == pytest.approx([3 / 8, 3 / 8, 2 / 8])


def test_distances_are_euclidean():
    beliefs = CODES * np.float32(0.5)
    expected = np.linalg.norm(beliefs[:2, None] - beliefs, axis=-1)
    assert Samples.of(CODES, 0.5).distances(beliefs[:2]) == pytest.approx(expected)


def test_one_stored_window_gets_every_vote():
    knn = CoupledKnn((Samples.of(CODES[:1], 1),), LABEL_IDS[:1], 1)
    assert knn.predict(np.zeros((70, 300), np.float32)).tolist() == [[1]] * 70


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"deflated": np.arange(9, dtype=np.uint8)}, "cannot be inflated"),
        ({"dimensions": 301}, "cut off"),
        ({"count": 5}, "shape"),
        ({"dimensions": 2**28}, "too many"),
        ({"deflated": Samples.of(CODES + 200, 1).deflated}, "out of range"),
    ],
)
def test_damaged_samples_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        CoupledKnn((replace(Samples.of(CODES, 1), **change),), LABEL_IDS, 3)


def test_an_unknown_label_is_refused():
    with pytest.raises(ValueError, match="unknown label"):
        CoupledKnn((Samples.of(CODES, 1),), LABEL_IDS, 2)
