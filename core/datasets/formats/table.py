"""CSV with a row for each box, as TensorFlow's tutorials and Roboflow write it, or a spreadsheet saves it."""

import re

from foveate.core.datasets.records import DECIMAL_COMMA, Reading, Record, Shape, number, require_unicode
from foveate.core.datasets.sheets import Header, Row, Sheet
from foveate.core.errors import InvalidInput

COLUMNS = {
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


def recognises(sheet: Sheet) -> bool:
    return _header(sheet) is not None


def read(reading: Reading, file: str, sheet: Sheet) -> list[Record]:
    header = _header(sheet)
    assert header
    rows = dict(sheet.rows(header))
    box_columns = CORNERS if header.columns.keys() >= set(CORNERS) else EXTENTS
    _refuse_thousands(file, rows, box_columns)
    corners = {line: [number(row[key]) for key in box_columns] for line, row in rows.items()}
    relative = not any(value > 1.01 for values in corners.values() for value in values)
    records: dict[str, Record | None] = {}
    for line, row in rows.items():
        if not (name := require_unicode(row["file"], file, line)):
            reading.skip(file, f"Dropped line {line}: it names no image.")
            continue
        if name not in records:
            image, size = reading.image(file, name), (number(row.get("width")), number(row.get("height")))
            records[name] = Record(image, file, [], None if relative else size, relative) if image else None
        if (record := records[name]) and any(row[key] for key in ("label", *box_columns)):
            x0, y0, x1, y1 = corners[line]
            box = [x0, y0, x1, y1] if box_columns == CORNERS else [x0, y0, x0 + x1, y0 + y1]
            record.shapes.append(Shape.box(require_unicode(row["label"], file, line), box, f"line {line}"))
            # A size that differs from row to row is that of each box.
            if record.size and (number(row.get("width")), number(row.get("height"))) != record.size:
                record.size = None
    return [record for record in records.values() if record]


def _header(sheet: Sheet) -> Header | None:
    return sheet.header(COLUMNS, ("file", "label", *CORNERS)) or sheet.header(
        COLUMNS, ("file", "label", *EXTENTS)
    )


def _refuse_thousands(file: str, rows: dict[int, Row], box_columns: tuple[str, ...]) -> None:
    """`1,234` is either about one or over a thousand, unless another number shows what the comma means."""
    cells = [(line, row[key]) for line, row in rows.items() for key in box_columns]
    commas = [(line, cell) for line, cell in cells if DECIMAL_COMMA.fullmatch(cell)]
    if commas and all(THOUSANDS.fullmatch(cell) for _, cell in commas):
        line, cell = commas[0]
        raise InvalidInput(
            f"{file}, line {line}: the comma in {cell!r} may mark thousands or decimals. "
            "Save the numbers without a thousands separator, and with a decimal point."
        )
