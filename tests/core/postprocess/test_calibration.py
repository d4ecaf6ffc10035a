import numpy as np
import pytest

from foveate.core.evaluation import calibration_error
from foveate.core.postprocess.calibration import Calibration


@pytest.mark.parametrize("seed", range(3))
def test_overconfident_shares_are_corrected(seed):
    rng = np.random.default_rng(seed)
    probabilities, salience = (
        rng.beta(0.6, 0.4, 6000).astype(np.float32),
        rng.uniform(0.1, 1, 6000).astype(np.float32),
    )
    right = rng.random(6000) < Calibration(0.4, 0, 2, 0.5).apply(probabilities, salience)
    fitted = Calibration().fitted(probabilities[:3000], salience[:3000], right[:3000])
    assert calibration_error(probabilities[3000:], right[3000:]) > 0.2
    assert calibration_error(fitted.apply(probabilities[3000:], salience[3000:]), right[3000:]) < 0.04


def test_a_few_right_answers_do_not_make_everything_certain():
    sure, one = np.full(5, 0.95, np.float32), np.ones(5, np.float32)
    fitted = Calibration().fitted(sure, one, np.ones(5, bool))
    assert fitted.apply(np.float32([0.1]), one[:1])[0] < 0.2
