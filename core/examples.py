"""One labelled image, as training and evaluation see it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from foveate.core.boxes import Boxes
from foveate.core.images import Detail, Picture, decode

Kind = Literal["cutout", "window", "photo"]
"""A `cutout` is one object with a mask, a `window` is an image labelled as a whole, and a `photo`
has a box for each of its objects. A photo without boxes is a negative example."""

Split = Literal["train", "validation"]


@dataclass(frozen=True, eq=False)
class Example:
    """`id` is a hash of the file's bytes. A cut-out or window has one label, and one box: the whole image.

    The file is read only when asked for, so that a large set of examples takes little memory.
    """

    id: str
    name: str
    kind: Kind
    size: tuple[int, int]
    xyxy: Boxes
    labels: tuple[str, ...]
    read: Callable[[], bytes]
    split: Split | None = None

    def picture(self, detail: Detail | None = None) -> Picture:
        """The decoded image. A cut-out always has its `alpha`."""
        return decode(self.read(), detail=detail)
