import numpy as np

from foveate.core.classifiers import kernel


def test_it_learns_what_no_straight_line_separates_and_leaves_the_background_unnamed():
    rng = np.random.default_rng(0)
    corners = np.float32([[1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0], [0, 0, 1.5]])
    which = rng.integers(5, size=900)
    beliefs = corners[which] + rng.normal(0, 0.15, (900, 3)).astype(np.float32)
    classifier = kernel.learn(beliefs, np.array([0, 0, 1, 1, 2])[which], 2, rng)
    shares = classifier.predict(corners)
    np.testing.assert_allclose(shares, [[1, 0], [1, 0], [0, 1], [0, 1], [0, 0]], atol=0.05)
    assert classifier.predict(corners[:0]).shape == (0, 2)


def test_identical_windows_can_be_learned():
    beliefs = np.ones((40, 8), np.float32)
    classifier = kernel.learn(beliefs, np.zeros(40, np.int64), 1, np.random.default_rng(0))
    assert classifier.predict(beliefs[:1])[0, 0] > 0.9


def test_mining_rejects_hard_negatives_and_keeps_the_objects():
    rng = np.random.default_rng(0)
    centres, label_ids = rng.normal(size=(3, 64)), np.arange(900) % 3
    beliefs = (centres[label_ids] + rng.normal(0, 0.5, (900, 64))).astype(np.float32)
    negatives = (centres[0] + rng.normal(0, 0.7, (20, 64))).astype(np.float32)
    plain, mined = (kernel.learn(beliefs, label_ids, 2, rng, negatives=each) for each in (None, negatives))
    assert plain.predict(negatives)[:, 0].min() > 0.5
    assert mined.predict(negatives).max() < kernel.MIN_HARD_PROBABILITY
    assert (mined.predict(beliefs[label_ids == 0])[:, 0] > 0.5).mean() > 0.95
