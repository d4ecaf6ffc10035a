"""The three parts of the pipeline that a preset chooses, and what passes between them.

    image → attention → windows → memory → belief vectors → classifier → detections

Each part is a frozen dataclass with a `kind` field, which names it in a model file.
"""

from dataclasses import dataclass
from typing import Protocol

from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.boxes import Boxes
from foveate.core.images import Picture


@dataclass(frozen=True, eq=False)
class Windows:
    """Places that may hold an object, in pixels of `Picture.rgb`; `salience` is from 0 to 1.

    `features` is what attention has already computed about each, for a memory that can use it.
    """

    xyxy: Boxes
    salience: Floats
    features: Floats | None = None

    def __getitem__(self, which: slice | Indices) -> "Windows":
        return Windows(
            self.xyxy[which], self.salience[which], None if self.features is None else self.features[which]
        )


@dataclass(frozen=True, eq=False)
class Gaze:
    """How attention saw an image, for people to look at. Points `(n, 2)` are `xy` in pixels of `Picture.rgb`.

    Each map covers the whole image at a resolution of its own, with values from 0 to 1.
    """

    maps: dict[str, Floats]
    maxima: Floats
    centroids: Floats
    windows: Windows


class Attention(Protocol):
    def detail(self, width: int, height: int) -> float:
        """The share of an image's resolution that is worth decoding.

        It raises `TooLarge` for an image that would take too much work, so that none of it is decoded.
        """

    def windows(self, picture: Picture) -> Windows: ...

    def gaze(self, picture: Picture) -> Gaze: ...


class Memory(Protocol):
    @property
    def dimensions(self) -> int:
        """The length of a belief vector."""

    def look(self, image: Pixels, windows: Windows) -> tuple[Windows, Floats]:
        """The windows, perhaps tightened, and a belief vector for each: `(n, dimensions)`."""


class Classifier(Protocol):
    def name(self, beliefs: Floats, salience: Floats) -> Floats:
        """The confidence of each label in each window, `(n, labels)`. What is left of 1 is background."""
