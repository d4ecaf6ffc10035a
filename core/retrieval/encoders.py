"""The encoders of collections: an image in, unit vectors out, whose dot product says how alike two are.

A whole image fills the first half of a vector and an object the second, so one index holds both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Protocol

import numpy as np

from foveate.core import boxes, model_file
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.errors import InvalidInput
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.imaging import crops
from foveate.core.imaging.images import Picture
from foveate.core.progress import Progress, silent
from foveate.core.retrieval import deep, regions
from foveate.core.retrieval.htm import HtmDescriptor

DETAIL_SIDE = 384
"""No descriptor looks at more pixels than this along an image's shorter side."""

REGION_AS_WHOLE = 0.75  # a region is meant as an object, so its likeness to whole images counts for less


class Descriptor(Protocol):
    """What makes two photos alike is not what makes two objects alike, so each has a vector of its own."""

    @property
    def dimensions(self) -> tuple[int, int]:
        """Of `of_whole` and of `of_object`."""

    @property
    def object_weight(self) -> float:
        """What an object's match counts beside a whole image's, for a query that may mean either."""

    def of_whole(self, image: Pixels) -> Floats: ...

    def of_object(self, window: Pixels) -> Floats: ...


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
        return sum(self.descriptor.dimensions)

    def decode_scale(self, width: int, height: int) -> float:
        """The fraction of an image's resolution that `describe` needs; a region's query needs all."""
        return min(1, DETAIL_SIDE / min(width, height))

    def describe(self, picture: Picture) -> Description:
        windows = regions.propose(self.attention, picture)
        whole = np.pad(_unit(self.descriptor.of_whole(picture.rgb)), (0, self.descriptor.dimensions[1]))
        xyxy = np.vstack([boxes.as_boxes([0, 0, *picture.size]), windows])
        return Description(xyxy, np.vstack([whole, self.encode(picture, windows)]))

    def query(self, picture: Picture, region: Boxes | None = None) -> Floats:
        """The vector `(1, dimensions)` of the picture, or of its `xyxy` region.

        It has both halves, so it is not of unit length. Its dot product with a stored vector is at most 1.
        """
        xyxy = boxes.as_boxes([0, 0, *picture.size] if region is None else region)
        xyxy = boxes.clip(xyxy, *picture.size)
        if not (boxes.extents(xyxy) >= 1).all():
            width, height = picture.size
            raise InvalidInput(
                f"The region holds no pixel of the {width} × {height} image. Give x0,y0,x1,y1 in pixels."
            )
        [part] = crops.cut(picture.rgb, xyxy, picture.size)
        as_whole, as_object = _unit(self.descriptor.of_whole(part)), _unit(self.descriptor.of_object(part))
        if region is None:
            return np.append(as_whole, self.descriptor.object_weight * as_object)[None]
        return np.append(REGION_AS_WHOLE * as_whole, as_object)[None]

    def encode(self, picture: Picture, xyxy: Boxes) -> Floats:
        """The unit vector of the object in each box, which is in pixels of the picture's full size."""
        vectors = np.zeros((len(xyxy), self.dimensions), np.float32)
        for vector, window in zip(vectors, crops.cut(picture.rgb, xyxy, picture.size), strict=True):
            vector[self.descriptor.dimensions[0] :] = _unit(self.descriptor.of_object(window))
        return vectors


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-12), np.float32)


@cache
def _shipped[T](name: str, kind: type[T]) -> T:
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
