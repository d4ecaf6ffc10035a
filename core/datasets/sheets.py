"""Rows under a header, in a CSV file as a program writes it or a spreadsheet saves it."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from foveate.core.errors import InvalidInput

HEADER_WITHIN = 20  # lines; a title may stand above it
SEPARATORS = ",;\t|"

Row = dict[str, str]
Spellings = Mapping[str, tuple[str, ...]]
"""Each column's names, in order of preference, without case or punctuation."""


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    spellings: Spellings
    columns: dict[str, int]


@dataclass(frozen=True)
class Sheet:
    file: str
    lines: list[str]

    def header(self, spellings: Spellings, required: Collection[str]) -> Header | None:
        """The first line that names all required columns, with whichever separator it uses."""
        for number, line in enumerate(self.lines[:HEADER_WITHIN], 1):
            for separator in SEPARATORS:
                if (columns := _columns(line.split(separator), spellings)).keys() >= set(required):
                    return Header(number, separator, spellings, columns)
        return None

    def rows(self, header: Header) -> Iterator[tuple[int, Row]]:
        """Each with the line on which it ends. Joined files repeat their header, which is no row."""
        body = (f"{line}\n" for line in self.lines[header.line :])
        reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True)
        try:
            for cells in reader:
                if any(map(str.strip, cells)) and _columns(cells[:64], header.spellings) != header.columns:
                    row = {
                        key: cells[i].strip() if i < len(cells) else "" for key, i in header.columns.items()
                    }
                    yield header.line + reader.line_num, row
        except csv.Error as error:
            line = header.line + reader.line_num
            raise InvalidInput(f"{self.file}, line {line}: it cannot be read as CSV: {error}.") from error


def plain(name: str) -> str:
    """The name of a column or attribute, without case or punctuation."""
    return re.sub(r"[\W_]", "", name).lower()


def _columns(cells: list[str], spellings: Spellings) -> dict[str, int]:
    names = list(map(plain, cells))
    found = {key: [names.index(name) for name in known if name in names] for key, known in spellings.items()}
    return {key: places[0] for key, places in found.items() if places}
