import numpy as np
import pytest
from scipy.signal import correlate

from foveate.core.fast import planes
from foveate.core.nn.graph import Graph


def test_the_senses_of_a_red_pixel_on_grey():
    stack = np.full((2, 4, 4, 3), 128, np.uint8)
    stack[1, 0, 2] = 255, 0, 0
    maps = planes.maps(stack)
    assert not any(each[0].any() for each in maps.values())  # one image of a stack does not see the next
    assert maps["colour"][1, :, 0, 2] == pytest.approx([-0.2, 1, 0.5], abs=0.01)
    assert maps["edge"][1, :, 0, 2] == pytest.approx([-0.2], abs=0.01)
    assert np.argwhere(maps["texture"][1]).tolist() == [[0, 0, 1], [0, 0, 2], [1, 0, 2]]


@pytest.mark.parametrize("name", planes.PLANES)
@pytest.mark.parametrize(("field", "step"), [(4, 4), (6, 2)])
def test_convolving_the_interleaved_bytes_is_convolving_the_planes(name, field, step):
    rng = np.random.default_rng(0)
    stack = rng.integers(256, size=(1, 16, 24, 3), dtype=np.uint8)
    codebook = rng.standard_normal((5, planes.PLANES[name], field, field), np.float32)
    graph = Graph()
    session = graph.compile(planes.emit_matches(graph, planes.inputs(graph), name, codebook, step))
    margin = [(field - step) // 2] * 2
    padded = np.pad(planes.maps(stack)[name][0], [(0, 0), margin, margin])
    expected = [correlate(padded, centre, "valid")[0, ::step, ::step] for centre in codebook]
    np.testing.assert_allclose(session(*planes.sense(stack))[0][0], expected, atol=1e-4)
