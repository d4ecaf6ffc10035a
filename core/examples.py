"""One labelled image, as training and evaluation see it."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from foveate.core import boxes, parallel
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.errors import InvalidInput
from foveate.core.imaging import images, packshots
from foveate.core.imaging.images import MAX_PIXELS, DecodeScale, Picture
from foveate.core.imaging.intensities import IntensityRange

BACKGROUND = "_background"
"""The label, or folder, of images that show none of the objects."""

UNLABELLED = "_unlabelled"
"""The label, or folder, of photos that wait for labels."""

MAX_LABEL_LENGTH = 200
RANGE_SAMPLE = 32  # examples that set a model's range of intensities
MIN_CLEAR = 0.02  # an image with less transparency than this merely has rounded corners

Kind = Literal["cutout", "window", "photo"]
"""A `cutout` is one object with a mask, a `window` is an image labelled as a whole, and a `photo`
has a box for each of its objects, unless it is `partial`. Without any, it is a negative example."""

Split = Literal["train", "validation", "test"]
"""`validation` examples tune a model and choose its preset. `test` examples only score the result."""

Outline = tuple[Floats, ...]
"""The polygons `(n, 2)` that make up one object's mask; none if only its box is known."""


@dataclass(frozen=True, eq=False)
class Example:
    """`id` is a hash of the file's bytes. A cut-out or window has one label, and one box: the whole image.

    `outlines` is empty, or has one for each box. `crowds` are regions full of objects without boxes, which
    count neither as objects nor as background. The file is read only when asked for, so that a large set
    of examples takes little memory. Only an example that never was a file has `pixels`.

    In a `partial` photo, objects may lack their boxes. If it has none at all, it is unlabelled. Training
    may take a window for a cut-out that `is_crop`: all of its rectangle is then the object. A file of
    more than 8 bits is read with its model's `intensities`.
    """

    id: str
    name: str
    kind: Kind
    size: tuple[int, int]
    xyxy: Boxes
    labels: tuple[str, ...]
    read: Callable[[], bytes]
    split: Split | None = None
    outlines: tuple[Outline, ...] = ()
    crowds: Boxes = field(default_factory=lambda: boxes.as_boxes([]))
    pixels: Pixels | None = None
    partial: bool = False
    is_crop: bool = False
    intensities: IntensityRange | None = None

    @property
    def is_unlabelled(self) -> bool:
        return self.partial and not self.labels

    def relabelled(self, changes: Mapping[str, str | None]) -> Self | None:
        """With labels renamed, and those that become None removed. Of a cut-out, nothing is then left."""
        labels = [changes.get(label, label) for label in self.labels]
        kept = [i for i, label in enumerate(labels) if label is not None]
        if not kept and self.kind != "photo":
            return None
        outlines = tuple(self.outlines[i] for i in kept if self.outlines)
        return replace(self, xyxy=self.xyxy[kept], labels=tuple(filter(None, labels)), outlines=outlines)

    def picture(self, decode_scale: DecodeScale | None = None) -> Picture:
        """The decoded image. A cut-out always has its `alpha`: a pack shot is cut from its ground here."""
        if self.pixels is not None:
            return Picture.of(self.pixels)
        # The size was held to the limit in force when the example was made.
        limit = max(MAX_PIXELS, self.size[0] * self.size[1])
        picture = images.decode(
            self.read(), max_pixels=limit, decode_scale=decode_scale, intensities=self.intensities
        )
        is_pack_shot = self.kind == "cutout" and picture.alpha is None and not self.is_crop
        return packshots.cut_out(picture) if is_pack_shot else picture

    def record(self) -> dict[str, Any]:
        """Everything but the file, as JSON values."""
        return {
            "id": self.id,
            "name": self.name,
            "kind": self.kind,
            "size": list(self.size),
            "xyxy": self.xyxy.tolist(),
            "labels": list(self.labels),
            "split": self.split,
            "outlines": [[polygon.tolist() for polygon in outline] for outline in self.outlines],
            "crowds": self.crowds.tolist(),
            "partial": self.partial,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any], read: Callable[[], bytes]) -> Self:
        return cls(
            record["id"],
            record["name"],
            record["kind"],
            tuple(record["size"]),
            boxes.as_boxes(record["xyxy"]),
            tuple(record["labels"]),
            read,
            record["split"],
            tuple(tuple(np.array(polygon, np.float32) for polygon in each) for each in record["outlines"]),
            boxes.as_boxes(record["crowds"]),
            partial=record.get("partial", False),
        )


def identify(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def clean_label(text: str) -> str:
    """A label as it was typed: accents composed, plain spaces inside it and none around it."""
    label = unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()
    if not 0 < len(label) <= MAX_LABEL_LENGTH or any(unicodedata.category(c) in ("Cc", "Cs") for c in label):
        raise InvalidInput(
            f"A label must be one line of 1 to {MAX_LABEL_LENGTH} characters, not {text[:40]!r}."
        )
    return label


def thumbnail(data: bytes, max_pixels: int = MAX_PIXELS) -> Picture:
    """A small picture of a file, which proves that all of it decodes."""
    return images.decode(
        data, max_pixels=max_pixels, decode_scale=lambda *size: packshots.JUDGING_SIDE / max(size)
    )


def shows_one_object(picture: Picture) -> bool:
    """Whether transparency or a plain ground marks an object's outline."""
    clear = picture.alpha is not None and (picture.alpha < 128).mean() >= MIN_CLEAR
    return bool(clear) or packshots.is_pack_shot(picture.rgb)


def photo(
    data: bytes, name: str, xyxy: ArrayLike, labels: Sequence[str], *, max_pixels: int = MAX_PIXELS
) -> Example:
    """An image with a box for each of its objects. Boxes are clipped to it."""
    size = thumbnail(data, max_pixels).size
    clipped = within(xyxy, size)
    if len(clipped) != len(labels):
        raise InvalidInput("Give one label for each box.")
    return Example(
        identify(data), name, "photo", size, clipped, tuple(map(clean_label, labels)), lambda: data
    )


def within(xyxy: ArrayLike, size: tuple[int, int]) -> Boxes:
    """A user's boxes, clipped to an image of this size."""
    clipped = boxes.clip(boxes.as_boxes(xyxy), *size)
    if len(empty := np.flatnonzero(~(boxes.extents(clipped) > 0).all(1))):
        raise InvalidInput(
            f"Box {empty[0] + 1} covers nothing of the {size[0]} × {size[1]} image. "
            "Give pixels, with each minimum below its maximum."
        )
    return clipped


def single(
    data: bytes, name: str, label: str, kind: Kind | None = None, *, max_pixels: int = MAX_PIXELS
) -> Example:
    """An image of one object, or labelled as a whole. Unless `kind` says which, the image decides."""
    if (label := clean_label(label)) in (BACKGROUND, UNLABELLED):
        return replace(photo(data, name, [], [], max_pixels=max_pixels), partial=label == UNLABELLED)
    picture = thumbnail(data, max_pixels)
    if picture.alpha is not None and not picture.alpha.any():
        raise InvalidInput("The image is wholly transparent, so it shows no object.")
    kind = kind or ("cutout" if shows_one_object(picture) else "window")
    whole = boxes.as_boxes([0, 0, *picture.size])
    return Example(identify(data), name, kind, picture.size, whole, (label,), lambda: data)


def of_one_kind(made: list[Example]) -> list[Example]:
    """The majority decides whether a set is of objects or of whole scenes: one plain sky is no pack shot."""
    votes = Counter(example.kind for example in made)
    kind: Kind = "cutout" if votes["cutout"] > votes["window"] else "window"
    return [example if example.kind == "photo" else replace(example, kind=kind) for example in made]


def common_intensities(given: Sequence[Example]) -> IntensityRange | None:
    """One range for the frames of more than 8 bits, so that a value is the same grey in all of them."""

    def own(example: Example) -> IntensityRange | None:
        limit = example.size[0] * example.size[1]
        is_deep = example.pixels is None and images.header(data := example.read(), max_pixels=limit).is_deep
        return thumbnail(data, limit).intensities if is_deep else None

    sample = [example for example in given if example.split != "test"][:RANGE_SAMPLE]
    return IntensityRange.spanning([*filter(None, parallel.map(own, sample))])


def in_memory(rgb: Pixels, xyxy: Boxes, labels: Sequence[str], name: str = "") -> Example:
    """A photo that has no file, such as a composed scene."""
    size, read = (rgb.shape[1], rgb.shape[0]), partial(images.encode, rgb, "png")
    return Example(identify(rgb.tobytes()), name, "photo", size, xyxy, tuple(labels), read, pixels=rgb)
