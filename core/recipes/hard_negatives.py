"""The candidates for hard-negative mining: the windows that attention finds in photos without objects.

Random crops of such a photo rarely show the one window that fools a detector, so they do not stop the alarm.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel, prediction
from foveate.core.arrays import Floats
from foveate.core.detections import Windows
from foveate.core.errors import TooLarge
from foveate.core.examples import Example
from foveate.core.progress import Progress
from foveate.core.protocols import Attention, Memory

MAX_WINDOWS = 16_000  # of all photos together, which is about 80 MB. Each photo gives its most salient.


def candidates(
    examples: Sequence[Example],
    attention: Attention,
    memory: Memory,
    max_photos: int,
    rng: Generator,
    progress: Progress,
) -> Floats:
    """The belief vectors of the windows in up to `max_photos` of the examples that show no object."""
    photos = [example for example in examples if not example.labels]
    photos = [photos[i] for i in rng.permutation(len(photos))[:max_photos]]
    found = [np.zeros((0, memory.dimensions), np.float32)]
    with parallel.pool() as each:
        count = MAX_WINDOWS // max(len(photos), 1)
        for done, beliefs in enumerate(
            each(lambda photo: _beliefs(photo, attention, memory, count), photos), 1
        ):
            found += beliefs
            progress(done / len(photos), "mining hard negatives")
    return np.concatenate(found)


def _beliefs(photo: Example, attention: Attention, memory: Memory, count: int) -> list[Floats]:
    """Of the most salient windows as detection sees them, and of the whole frame as classification does."""
    try:
        picture = photo.picture(attention.decode_scale)
    except TooLarge:  # the model will refuse it, and so raise no alarm
        return []
    size = picture.rgb.shape[1::-1]
    crowds = boxes.as_boxes(photo.crowds * np.tile(np.divide(size, picture.size), 2))
    windows = attention.windows(picture)
    salient = windows[np.argsort(-windows.salience, kind="stable")[:count]]
    whole = Windows(boxes.as_boxes([0, 0, *size]), np.ones(1, np.float32))
    return [
        beliefs[~boxes.intersections(seen.xyxy, crowds).any(1)]
        for some in (salient, whole)
        for seen, beliefs in prediction.extract(memory, picture.rgb, some)
    ]
