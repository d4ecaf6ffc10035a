from itertools import islice

import numpy as np

from foveate.core.synthesis import distractors


def test_an_exam_meets_other_drawings_than_the_training():
    def outlines(held_out):
        drawn = islice(distractors.distractors(np.random.default_rng(int(held_out)), held_out=held_out), 1000)
        return {sprite.rgba[..., 3].tobytes() for sprite in drawn}

    taught, examined = outlines(False), outlines(True)
    assert len(examined) > distractors.HELD_OUT
    assert len(taught & examined) < 0.1 * distractors.HELD_OUT  # a few drawings differ only in colour
