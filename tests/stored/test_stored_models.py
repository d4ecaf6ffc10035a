"""Model files of each released format give the answers that they gave when they were written.

These files never change. A change to the code that fails here needs a new kind of part, or a new format.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from foveate.core import boxes, model_file
from foveate.core.imaging import images

MODELS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.slow] if path.stem == "deep" else [])
    for path in sorted(Path(__file__).parent.glob("*/*.safetensors"))
]


@pytest.mark.parametrize("path", MODELS)
def test_a_stored_model_answers_as_it_did(path):
    detector = model_file.load(path.read_bytes()).detector
    found = detector.detect(
        images.decode(path.with_name("scene.jpg").read_bytes(), decode_scale=detector.decode_scale), 0.1
    )
    then = json.loads(path.with_suffix(".json").read_text())
    # Release 0.1.0 listed an object again under its other likely labels, which are now its `scores`.
    is_first = np.array([box not in then["xyxy"][:i] for i, box in enumerate(then["xyxy"])])
    labels, xyxy, confidence = (np.array(then[key]) for key in ("labels", "xyxy", "confidence"))
    assert len(found) == is_first.sum()
    found = found[boxes.iou(boxes.as_boxes(xyxy[is_first]), found.xyxy).argmax(1)]
    assert found.labels == labels[is_first].tolist()
    pixels = 3 if path.stem == "deep" else 1  # its 8-bit arithmetic rounds otherwise on each processor
    np.testing.assert_allclose(found.xyxy, xyxy[is_first], atol=pixels)
    np.testing.assert_allclose(found.confidence, confidence[is_first], atol=0.02)
    for row, label in zip(is_first.cumsum()[~is_first] - 1, labels[~is_first], strict=True):
        assert label in [found.names[i] for i in np.argsort(-found.scores[row])[1:3]]
