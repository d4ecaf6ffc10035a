"""CSV with a row for each box, as TensorFlow's tutorials and Roboflow write it, or a spreadsheet saves it."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from foveate.core.datasets.records import DECIMAL_COMMA, Reading, Record, Shape, number, require_unicode
from foveate.core.errors import InvalidInput

HEADER_WITHIN = 20  # lines; a title may stand above it
COLUMNS = {  # each column's names, in order of preference, without case or punctuation
    "file": ("filename", "file", "image", "imagename", "imagepath", "path", "imageid"),
    "label": ("class", "label", "classname", "labelname", "category", "name"),
    "x_min": ("xmin", "x1", "left", "bboxx"),
    "y_min": ("ymin", "y1", "top", "bboxy"),
    "x_max": ("xmax", "x2", "right"),
    "y_max": ("ymax", "y2", "bottom"),
    "box_width": ("bboxwidth",),
    "box_height": ("bboxheight",),
    "width": ("imagewidth", "width"),
    "height": ("imageheight", "height"),
}
CORNERS, EXTENTS = ("x_min", "y_min", "x_max", "y_max"), ("x_min", "y_min", "box_width", "box_height")
NO_HEADER = "It has no header with the columns filename, class, xmin, ymin, xmax and ymax."
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")

Row = dict[str, str]


@dataclass(frozen=True)
class Table:
    """`rows` are keyed by the line on which they end."""

    box_columns: tuple[str, ...]
    rows: dict[int, Row]


def parse(lines: list[str]) -> Table | None:
    """The rows under the first line that names all columns, with whichever separator it uses."""
    for start, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in ",;\t|":
            columns = _columns(line.split(separator))
            for box_columns in (CORNERS, EXTENTS):
                if columns.keys() >= {"file", "label", *box_columns}:
                    return Table(box_columns, dict(_rows(lines, start, separator, columns)))
    return None


def recognises(table: Table | None) -> bool:
    return table is not None


def read(reading: Reading, file: str, table: Table) -> list[Record]:
    _refuse_thousands(file, table)
    corners = {line: [number(row[key]) for key in table.box_columns] for line, row in table.rows.items()}
    relative = not any(value > 1.01 for values in corners.values() for value in values)
    records: dict[str, Record | None] = {}
    for line, row in table.rows.items():
        if not (name := require_unicode(row["file"], file, line)):
            reading.skip(file, f"Dropped line {line}: it names no image.")
            continue
        if name not in records:
            image, size = reading.image(file, name), (number(row.get("width")), number(row.get("height")))
            records[name] = Record(image, file, [], None if relative else size, relative) if image else None
        if (record := records[name]) and any(row[key] for key in ("label", *table.box_columns)):
            x0, y0, x1, y1 = corners[line]
            box = [x0, y0, x1, y1] if table.box_columns == CORNERS else [x0, y0, x0 + x1, y0 + y1]
            record.shapes.append(Shape.box(require_unicode(row["label"], file, line), box, f"line {line}"))
            # A size that differs from row to row is that of each box.
            if record.size and (number(row.get("width")), number(row.get("height"))) != record.size:
                record.size = None
    return [record for record in records.values() if record]


def _columns(header: list[str]) -> dict[str, int]:
    names = [re.sub(r"[\W_]", "", cell).lower() for cell in header]
    found = {key: [names.index(name) for name in known if name in names] for key, known in COLUMNS.items()}
    return {key: places[0] for key, places in found.items() if places}


def _rows(lines: list[str], start: int, separator: str, columns: dict[str, int]) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(
        (f"{line}\n" for line in lines[start + 1 :]), delimiter=separator, skipinitialspace=True
    )
    for cells in reader:
        if any(map(str.strip, cells)) and _columns(cells[:64]) != columns:  # joined files repeat their header
            row = {key: cells[i].strip() if i < len(cells) else "" for key, i in columns.items()}
            yield start + 1 + reader.line_num, row


def _refuse_thousands(file: str, table: Table) -> None:
    """`1,234` is either about one or over a thousand, unless another number shows what the comma means."""
    cells = [(line, row[key]) for line, row in table.rows.items() for key in table.box_columns]
    commas = [(line, cell) for line, cell in cells if DECIMAL_COMMA.fullmatch(cell)]
    if commas and all(THOUSANDS.fullmatch(cell) for _, cell in commas):
        line, cell = commas[0]
        raise InvalidInput(
            f"{file}, line {line}: the comma in {cell!r} may mark thousands or decimals. "
            "Save the numbers without a thousands separator, and with a decimal point."
        )
