"""What every label format is read into, and the context in which a reader finds images and lists faults."""

import json
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, ValidationError

from foveate.core.datasets.archive import Archive, Skipped
from foveate.core.datasets.layout import Layout
from foveate.core.errors import InvalidInput, as_sentence
from foveate.core.examples import Kind, Outline, Split

DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")


class Entry(BaseModel):
    """Part of a JSON label file. Tools write ids and labels as numbers or as text."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


E = TypeVar("E", bound=Entry)


@dataclass(frozen=True, eq=False)
class Shape:
    """One object, not yet checked. `points` `(n, 2)` span its box, and `place` finds it in its file."""

    label: str
    points: np.ndarray
    place: str
    outline: Outline = ()
    crowd: bool = False

    @classmethod
    def box(cls, label: str, corners: ArrayLike, place: str) -> Self:
        return cls(label, pairs(corners), place)

    @classmethod
    def polygon(cls, label: str, corners: ArrayLike, place: str) -> Self:
        return cls(label, pairs(corners), place, (pairs(corners),))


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
    """One pass over an archive."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.layout = Layout(archive.images)
        self.skipped = list(archive.skipped)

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
        self.skip(source, f"Its image {references[0][-120:]!r} is missing.")
        return None

    def entry(self, kind: type[E], raw: object, source: str, place: str) -> E | None:
        try:
            return kind.model_validate(raw)
        except ValidationError as error:
            self.skip(source, f"Dropped {place}: {as_sentence(error.errors(include_input=False)[0])}")
            return None

    def lines(self, name: str) -> list[str]:
        """A text file. Bytes that are not Unicode become U+FFFD, for `require_unicode` to find."""
        data = self.archive.read(name)
        return re.split(r"\r\n?|\n", data.decode(json.detect_encoding(data), "replace"))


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


def pairs(values: ArrayLike) -> np.ndarray:
    return np.asarray(values, np.float64).reshape(-1, 2)
