"""What every label format is read into, and the context in which a reader finds images and lists faults."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from posixpath import basename, splitext
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, ValidationError

from foveate.core.datasets.archive import LEGACY_NAMES, Archive, Skipped
from foveate.core.datasets.geometry import pairs, turned_box
from foveate.core.datasets.layout import Layout
from foveate.core.errors import InvalidInput, as_sentence
from foveate.core.examples import Kind, Outline, Split

DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
MAX_NORMALISED = 2  # tools let a box stick out a little; past this, the numbers are pixels


class Entry(BaseModel):
    """Part of a JSON label file. Tools write ids and labels as numbers or as text."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


@dataclass(frozen=True, eq=False)
class Shape:
    """One object, not yet checked. `points` `(n, 2)` span its box, and `place` finds it in its file."""

    label: str
    points: np.ndarray
    place: str
    outline: Outline = ()
    crowd: bool = False

    @classmethod
    def box(cls, label: str, xyxy: ArrayLike, place: str, degrees: float = 0, crowd: bool = False) -> Self:
        """A box, which is kept as a polygon if it is turned about its centre."""
        if degrees % 360:
            return replace(cls.polygon(label, turned_box(xyxy, degrees), place), crowd=crowd)
        return cls(label, pairs(xyxy), place, crowd=crowd)

    @classmethod
    def centred(cls, label: str, xywh: ArrayLike, place: str, degrees: float = 0) -> Self:
        centre, extent = pairs(xywh)
        return cls.box(label, [centre - extent / 2, centre + extent / 2], place, degrees)

    @classmethod
    def polygon(cls, label: str, corners: ArrayLike, place: str) -> Self:
        return cls.outlined(label, (pairs(corners),), place)

    @classmethod
    def outlined(cls, label: str, outline: Outline, place: str) -> Self:
        return cls(label, np.concatenate([pairs([]), *outline]), place, outline)


@dataclass(eq=False)
class Record:
    """All that one label file, `source`, says of one image.

    Points are pixels, or normalised if it is `relative`. `size` is the size that the tool saw.
    `lost` tells that some objects were unreadable, so that a record without shapes is not a negative.
    """

    image: str
    source: str
    shapes: list[Shape] = field(default_factory=list)
    size: tuple[float, float] | None = None
    relative: bool = False
    lost: bool = False
    embedded: Callable[[], bytes] | None = None
    name: str | None = None
    kind: Kind = "photo"
    split: Split | None = None
    partial: bool = False


class Reading:
    """One pass over an archive.

    `used` holds the label files that gave a record, and `orphans` those that name a missing image.
    `split_lists` has the names of the lists of images that a data set's description gives a split.
    """

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.layout = Layout(archive.images)
        self.skipped = list(archive.skipped)
        self.used: set[str] = set()
        self.orphans: dict[str, Skipped] = {}
        self.split_lists: dict[str, Split] = {}
        self._rows: dict[str, dict[int, str]] = {}

    def skip(self, file: str, reason: str) -> None:
        self.skipped.append(Skipped(file, reason))

    def lose(self, record: Record, place: str, reason: str) -> None:
        """List an object that cannot be used."""
        record.lost = True
        self.skip(record.source, f"Dropped {place}: {reason}")

    def image(self, source: str, *references: str) -> str | None:
        """The image that a label file means by the first of `references` that names one."""
        for reference in references:
            if image := self.layout.find(reference, source):
                return image
        hint = f" {LEGACY_NAMES}" if self.archive.garbled and not references[0].isascii() else ""
        self.skip(source, f"Its image {references[0][-120:]!r} is missing.{hint}")
        self.orphans.setdefault(source, self.skipped[-1])
        return None

    def image_beside(self, source: str, required: bool) -> str | None:
        """The image that a text file is named after. Unless it is `required`, the file may be a README."""
        return self.image(source, stem(source)) if required else self.layout.find(stem(source), source)

    def entry[E: Entry](self, kind: type[E], raw: object, source: str, place: str) -> E | None:
        try:
            return kind.model_validate(raw)
        except ValidationError as error:
            self.skip(source, f"Dropped {place}: {as_sentence(error.errors(include_input=False)[0])}")
            return None

    def lines(self, name: str) -> list[str]:
        """A text file. Bytes that are not Unicode become U+FFFD, for `require_unicode` to find."""
        data = self.archive.read(name)
        return re.split(r"\r\n?|\n", data.decode(json.detect_encoding(data), "replace"))

    def rows(self, name: str) -> dict[int, str]:
        """The lines of a text file that are neither blank nor comments, by their numbers."""
        if name not in self._rows:
            try:
                lines = list(map(str.strip, self.lines(name)))
            except InvalidInput as error:
                lines = [str(error)]  # not empty, so its image does not pass for a negative
            self._rows[name] = {n: line for n, line in enumerate(lines, 1) if line and line[0] != "#"}
        return self._rows[name]


def in_own_units(records: list[Record]) -> list[Record]:
    """The records of a file in a format of pixels, which some tools fill with fractions of the image."""
    points = np.concatenate([pairs([]), *(shape.points for record in records for shape in record.shapes)])
    relative = not (np.abs(points) > MAX_NORMALISED).any()
    return [replace(record, relative=relative) for record in records]


def joined(pieces: Iterable[tuple[Shape, str | None]]) -> list[Shape]:
    """Shapes of one label and one group are the pieces of one partly hidden object."""
    objects: dict[object, list[Shape]] = {}
    for n, (shape, group) in enumerate(pieces):
        objects.setdefault(n if group is None else (shape.label, group), []).append(shape)
    return [
        replace(
            own[0],
            points=np.concatenate([each.points for each in own]),
            outline=tuple(polygon for each in own for polygon in each.outline),
        )
        for own in objects.values()
    ]


def stem(file: str) -> str:
    return splitext(basename(file))[0]


def require_unicode(text: str, file: str, line: int) -> str:
    """A legacy code page cannot be told from its bytes, and a guess would spoil labels for good."""
    if "\ufffd" in text:
        raise InvalidInput(f"{file}, line {line}: {text[:60]!r} is not UTF-8. Save the file again as UTF-8.")
    return text


def number(text: str | None) -> float:
    """A coordinate with a decimal point or comma; NaN, which drops its box later, if it is none."""
    text = unicodedata.normalize("NFKC", text or "").strip().replace("−", "-")
    try:
        return float(text.replace(",", ".") if DECIMAL_COMMA.fullmatch(text) else text)
    except ValueError:
        return float("nan")
