"""The encoders of collections: an image in, unit vectors out, whose dot product says how alike two are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Protocol, TypeVar

import numpy as np

from foveate.core import boxes, crops, model_file
from foveate.core.arrays import Floats, Pixels
from foveate.core.attention.learned import LearnedAttention
from foveate.core.boxes import Boxes
from foveate.core.errors import InvalidInput
from foveate.core.images import Picture
from foveate.core.progress import Progress, silent
from foveate.core.retrieval import deep, spotting
from foveate.core.retrieval.htm import HtmDescriptor

DETAIL_SIDE = 384
"""No descriptor looks at more pixels than this along an image's shorter side."""

T = TypeVar("T")


class Descriptor(Protocol):
    @property
    def dimensions(self) -> int: ...

    def vectors(self, whole: Pixels, parts: Sequence[Pixels]) -> Floats:
        """A row for the whole image, then one for each part, which may be given less care."""


@dataclass(frozen=True, eq=False)
class Description:
    """Row 0 is the whole image, and the others are attention's windows, in pixels of the full size."""

    xyxy: Boxes
    vectors: Floats


@dataclass(frozen=True, eq=False)
class Encoder:
    """A collection records `id`. Whatever changes the vectors gets a new one, and the old one stays."""

    id: str
    descriptor: Descriptor
    attention: LearnedAttention

    @property
    def dimensions(self) -> int:
        return self.descriptor.dimensions

    def detail(self, width: int, height: int) -> float:
        """The share of an image's resolution that `describe` needs; a query for a region needs all of it."""
        return min(1, DETAIL_SIDE / min(width, height))

    def describe(self, picture: Picture) -> Description:
        windows = spotting.spot(self.attention, picture)
        vectors = self.descriptor.vectors(picture.rgb, crops.cut(picture.rgb, windows, picture.size))
        return Description(np.vstack([boxes.as_boxes([0, 0, *picture.size]), windows]), _unit(vectors))

    def query(self, picture: Picture, region: Boxes | None = None) -> Floats:
        """The vector `(1, dimensions)` of the picture, or of its `xyxy` region."""
        xyxy = boxes.as_boxes([0, 0, *picture.size] if region is None else region)
        xyxy = boxes.clip(xyxy, *picture.size)
        if not (boxes.extents(xyxy) >= 1).all():
            width, height = picture.size
            raise InvalidInput(
                f"The region holds no pixel of the {width} × {height} image. Give x0,y0,x1,y1 in pixels."
            )
        return self.encode(picture, xyxy)

    def encode(self, picture: Picture, xyxy: Boxes) -> Floats:
        """A unit vector for each box, which is in pixels of the picture's full size."""
        rows = [self.descriptor.vectors(part, [])[0] for part in crops.cut(picture.rgb, xyxy, picture.size)]
        return _unit(np.array(rows, np.float32).reshape(-1, self.dimensions))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12)))


@cache
def _shipped(name: str, kind: type[T]) -> T:
    return model_file.parse(
        (files("foveate.models") / "encoders" / (name + model_file.SUFFIX)).read_bytes(), kind
    )


_OPENERS: dict[str, Callable[[Progress], Descriptor]] = {
    "deep-1": deep.open_descriptor,
    "htm-1": lambda _: _shipped("htm-1", HtmDescriptor),
}
DESCRIPTORS = {"deep": "deep-1", "htm": "htm-1"}
"""The encoder that a new collection of each descriptor gets."""


def open_encoder(descriptor_or_id: str, progress: Progress = silent) -> Encoder:
    """Ready an encoder, downloading its weights if need be. Only a process's first call takes time."""
    id = DESCRIPTORS.get(descriptor_or_id, descriptor_or_id)
    if id not in _OPENERS:
        raise InvalidInput(
            f"This release has no descriptor {descriptor_or_id[:80]!r}. Choose {' or '.join(DESCRIPTORS)}."
        )
    return Encoder(id, _OPENERS[id](progress), _shipped("windows-1", LearnedAttention))
