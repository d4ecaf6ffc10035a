"""The three parts of the pipeline that a preset chooses.

    image → attention → windows → memory → belief vectors → classifier → detections

Each part is a frozen dataclass with a `kind` field, which names it in a model file.
"""

from typing import Protocol

from foveate.core.arrays import Floats, Pixels
from foveate.core.detections import AttentionMaps, Detections
from foveate.core.imaging.images import Picture


class Attention(Protocol):
    def decode_scale(self, width: int, height: int) -> float:
        """The fraction of an image's resolution that is worth decoding.

        It raises `TooLarge` for an image that would take too much work, so that none of it is decoded.
        """

    def windows(self, picture: Picture) -> Detections: ...

    def attention_maps(self, picture: Picture) -> AttentionMaps: ...


class Memory(Protocol):
    @property
    def dimensions(self) -> int:
        """The length of a belief vector."""

    def extract(self, image: Pixels, windows: Detections) -> tuple[Detections, Floats]:
        """The windows, perhaps refined, and a belief vector for each: `(n, dimensions)`."""


class Classifier(Protocol):
    def predict(self, beliefs: Floats) -> Floats:
        """The probability of each label in each window, `(n, labels)`. What is left of 1 is background."""
