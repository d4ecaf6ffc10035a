"""The pixels inside boxes."""

import numpy as np

from foveate.core.arrays import Pixels
from foveate.core.boxes import Boxes


def cut(image: Pixels, xyxy: Boxes, size: tuple[int, int] | None = None) -> list[Pixels]:
    """The pixels that each box touches, and at least one.

    With `size`, the boxes refer to an image of that width and height, of which `image` is a reduced copy.
    """
    own = np.array(image.shape[1::-1])
    zoom = own / size if size else 1
    starts = (xyxy[:, :2] * zoom).astype(int).clip(0, own - 1)
    ends = np.maximum(np.ceil(xyxy[:, 2:] * zoom).astype(int), starts + 1)
    return [image[top:bottom, left:right] for (left, top), (right, bottom) in zip(starts, ends, strict=True)]
