import numpy as np
import pytest

from foveate.core import boxes
from foveate.core.deep import patch_attention
from foveate.core.deep.proposals import UNBACKED, Proposals


@pytest.mark.parametrize("shape", [(1, 1), (2, 15), (9, 6)])
def test_likeness_is_the_cosine_with_the_cell_at_the_end_of_each_ray(shape):
    cells = np.random.default_rng(0).standard_normal((*shape, 256), np.float32)
    units = cells[..., : patch_attention.COMPARED_DIMENSIONS].copy()
    units /= np.linalg.norm(units, axis=2, keepdims=True)
    likeness = patch_attention.with_self_similarity(cells)[..., 256:]
    for y, x in np.ndindex(shape):
        expected = [
            units[y, x] @ units[y + down, x + across]
            if y + down in range(shape[0]) and x + across in range(shape[1])
            else 0
            for down, across in patch_attention.RAYS
        ]
        assert (likeness[y, x] + 1) / 4 == pytest.approx(expected, abs=1e-5)


def test_a_glimpse_samples_the_cells_of_its_box_but_for_the_rim():
    cells = np.indices((20, 20), np.float32).transpose(1, 2, 0)
    [roi_sample] = patch_attention.roi_samples(cells, boxes.as_boxes([3, 10, 7, 18]))
    assert set(map(tuple, roi_sample.tolist())) == {(y, x) for y in range(11, 17) for x in range(3, 7)}


def test_proposals_back_the_boxes_that_they_fit_and_do_not_judge_specks():
    proposed = Proposals(boxes.as_boxes([0.1, 0.1, 0.5, 0.5]), np.ones(1, np.float32))
    fitting, elsewhere, speck = proposed.trust(
        boxes.as_boxes([proposed.xyxy[0], [0.6, 0.6, 0.9, 0.9], [0.9, 0.9, 0.91, 0.91]])
    )
    assert (fitting, elsewhere) == pytest.approx((1, UNBACKED))
    assert speck > 0.5
