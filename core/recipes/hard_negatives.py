"""The candidates for hard-negative mining: the windows that attention finds in photos without objects.

Random crops of such a photo rarely show the one window that fools a detector, so they do not stop the alarm.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np
from numpy.random import Generator

from foveate.core import boxes, parallel, sampling
from foveate.core.arrays import Floats
from foveate.core.detections import Detections
from foveate.core.detector import extract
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
    photos = sampling.shuffled(photos, rng)[:max_photos]
    search = partial(_beliefs, attention, memory, MAX_WINDOWS // max(len(photos), 1))
    found = parallel.map(search, photos, progress, "mining hard negatives")
    return np.concatenate([np.zeros((0, memory.dimensions), np.float32), *chain(*found)])


def _beliefs(attention: Attention, memory: Memory, count: int, photo: Example) -> list[Floats]:
    """Of the most salient windows as detection sees them, and of the whole frame as classification does."""
    try:
        picture = photo.picture(attention.decode_scale)
    except TooLarge:  # the model will refuse it, and so raise no alarm
        return []
    crowds = boxes.as_boxes(photo.crowds / np.tile(picture.zoom, 2))
    salient = attention.windows(picture).by_confidence()[:count]
    return [
        beliefs[~boxes.intersections(seen.xyxy, crowds).any(1)]
        for some in (salient, Detections.windows([0, 0, *picture.rgb.shape[1::-1]]))
        for seen, beliefs in extract(memory, picture.rgb, some)
    ]
