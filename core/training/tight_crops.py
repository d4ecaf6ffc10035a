"""Tells tight crops of objects from whole scenes. Both come as opaque images in a folder for each class."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foveate.core.examples import Example

FRAME_SHAPES = np.array([1, 5 / 4, 4 / 3, 3 / 2, 16 / 10, 16 / 9])  # of cameras and screens
ROUNDING, MIN_FRAME_SIDE = 1.5, 100  # pixels
# Many large images of all shapes are a collection from the web, not crops.
MANY_OF_A_LABEL, LARGE_SIDE = 20, 300


def as_objects(examples: Sequence[Example], crops: bool | None) -> list[Example]:
    """With the images that are labelled as a whole turned into objects to paste, if they are `crops`.

    If the user does not say, their shapes do: a frame has one of a few, and a crop has its object's.
    """
    windows = [example for example in examples if example.kind == "window"]
    if not (_are_crops(windows) if crops is None else crops):
        return list(examples)
    return [
        replace(each, kind="cutout", is_crop=True) if each.kind == "window" else each for each in examples
    ]


def _are_crops(windows: Sequence[Example]) -> bool:
    if not windows:
        return False
    sizes = [tuple(sorted(window.size)) for window in windows]
    if max(Counter(sizes).values()) > max(len(sizes) / 2, 1):  # no hand crops them all to one size
        return False
    short, long = np.transpose(sizes)
    has_shape = np.abs(long[:, None] - short[:, None] * FRAME_SHAPES).min(1) <= ROUNDING
    is_frame = has_shape & (long >= MIN_FRAME_SIDE)
    are_many = len(windows) > MANY_OF_A_LABEL * len({window.labels for window in windows})
    return bool(is_frame.mean() < 0.5 and not (are_many and np.median(long) > LARGE_SIDE))
