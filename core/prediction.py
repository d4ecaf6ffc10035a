"""Classifies any number of windows in batches, so that a crowded image takes no more memory than others."""

from collections.abc import Iterator

import numpy as np

from foveate.core import parallel
from foveate.core.arrays import Floats, Pixels
from foveate.core.detections import Windows
from foveate.core.protocols import Classifier, Memory

MAX_BATCH_VALUES = 2**22  # in the belief vectors of one batch: 16 MB, and a few times that to compute them


def predict(
    memory: Memory, classifier: Classifier, image: Pixels, windows: Windows
) -> tuple[Windows, Floats]:
    """The windows, perhaps tightened, and the probability of each label in each, `(n, labels)`."""
    xyxy, salience, probabilities = [], [], []
    for seen, beliefs in extract(memory, image, windows):
        xyxy.append(seen.xyxy)
        salience.append(seen.salience)
        # An uploaded file's weights are finite, but may be large enough to overflow.
        probabilities.append(np.fmax(classifier.predict(beliefs, seen.salience), 0))
    return Windows(np.concatenate(xyxy), np.concatenate(salience)), np.concatenate(probabilities)


def extract(memory: Memory, image: Pixels, windows: Windows) -> Iterator[tuple[Windows, Floats]]:
    """What `Memory.look` gives for one batch of windows after another. There is always a first batch."""
    size = max(1, MAX_BATCH_VALUES // memory.dimensions)
    for start in range(0, len(windows.xyxy) or 1, size):
        parallel.checkpoint()
        yield memory.extract(image, windows[start : start + size])
