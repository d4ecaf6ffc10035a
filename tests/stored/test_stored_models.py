"""Model files of each released format give the answers that they gave when they were written.

These files never change. A change to the code that fails here needs a new kind of part, or a new format.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from foveate.core import images, model_file

MODELS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.slow] if path.stem == "deep" else [])
    for path in sorted(Path(__file__).parent.glob("*/*.safetensors"))
]


@pytest.mark.parametrize("path", MODELS)
def test_a_stored_model_answers_as_it_did(path):
    detector = model_file.load(path.read_bytes()).detector
    found = detector.detect(
        images.decode(path.with_name("scene.jpg").read_bytes(), detail=detector.detail), 0.1
    )
    found = found[np.argsort(found.xyxy[:, 0], kind="stable")]
    then = json.loads(path.with_suffix(".json").read_text())
    assert found.labels == then["labels"]
    np.testing.assert_allclose(found.xyxy, then["xyxy"], atol=1)
    np.testing.assert_allclose(found.confidence, then["confidence"], atol=0.02)
