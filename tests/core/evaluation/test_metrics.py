import numpy as np
import pytest

from foveate.core.evaluation import metrics
from foveate.core.evaluation.metrics import Tally


def tally(is_found, groups):
    """Objects in those groups, with a right detection of each that is found."""
    return Tally(*[np.ones(is_found.sum(), bool)] * 2, groups[is_found], groups)


@pytest.mark.parametrize(("photos", "objects", "spread"), [(5, 40, 4), (12, 3, 4), (30, 1, 4), (8, 20, 1000)])
def test_the_interval_nearly_always_holds_the_true_recall(photos, objects, spread):
    """Each photo has a difficulty of its own, so its objects are not independent."""
    rng, groups, intervals = np.random.default_rng(0), np.arange(photos).repeat(objects), []
    for _ in range(150):
        probabilities = rng.beta(0.8 * spread, 0.2 * spread, photos)[groups]
        intervals.append(
            metrics.scores([tally(rng.random(len(groups)) < probabilities, groups)]).recall_interval
        )
    low, high = np.transpose(intervals)
    assert ((low <= 0.8) & (high >= 0.8)).mean() >= 0.9
    assert np.median(high - low) < 0.6


def test_a_perfect_score_on_few_objects_is_uncertain():
    few, many = (metrics.scores([tally(np.ones(n, bool), np.arange(n) % 20)]) for n in (8, 400))
    assert few.recall_interval[0] < 0.7 < 0.98 < many.recall_interval[0]
    assert few.ap50_interval == few.precision_interval == few.recall_interval


def test_showing_an_object_again_does_not_narrow_the_interval():
    once = metrics.scores([tally(np.ones(8, bool), np.arange(8))])
    again = metrics.scores([tally(np.ones(80, bool), np.arange(80) % 8)], repeats=10)
    assert again.recall_interval == pytest.approx(once.recall_interval)


def test_one_group_says_nothing_and_no_score_has_no_interval():
    alone = metrics.scores([tally(np.zeros(50, bool), np.zeros(50, int))])
    assert (alone.recall_interval, alone.precision, alone.precision_interval) == ((0, 1), None, None)


def test_a_gain_on_every_photo_is_sure_and_one_on_a_single_photo_is_not():
    groups, objects = np.arange(10).repeat(10), np.arange(100)
    perfect = [tally(objects >= 0, groups)]
    steady, lucky = (
        metrics.ap50_gain(perfect, [tally(found, groups)]) for found in (objects % 10 > 0, groups > 0)
    )
    assert steady == pytest.approx((0.1, 0), abs=0.005)
    assert lucky == pytest.approx((0.1, 0.1), abs=0.01)  # AP is read at 101 steps of recall
    assert metrics.ap50_gain(*[[tally(objects > 9, groups * 0)]] * 2) == (0, np.inf)
