"""KITTI's text files: a row for each object, with its name, a box in pixels, and numbers for 3D."""

import math
from posixpath import dirname

from foveate.core.datasets.records import Reading, Record, Shape, number, require_unicode

IGNORED = "DontCare"
NUMBERS = (14, 15, 7)  # after the name: KITTI's own, those and a score, or only as far as the box


def read(reading: Reading) -> list[Record]:
    """Every text file in the folders that hold such rows. KITTI's `calib/` has files of the same names."""
    files = reading.archive.ending(".txt")
    labelled = {file for file in files if any(_parsed(row) for row in reading.rows(file).values())}
    folders, records = set(map(dirname, labelled)), []
    for file in files:
        if dirname(file) in folders and (image := reading.image_beside(file, required=file in labelled)):
            records.append(record := Record(image, file))
            for line, row in reading.rows(file).items():
                if parsed := _parsed(row):
                    label = require_unicode(parsed[0], file, line)
                    record.shapes.append(Shape.box(label, parsed[1], f"line {line}", crowd=label == IGNORED))
                else:
                    reading.lose(
                        record, f"line {line}", "it is not a name and KITTI's 14 numbers with a box."
                    )
    return records


def _parsed(row: str) -> tuple[str, list[float]] | None:
    """The name, which may have spaces or be a number, and the box."""
    cells = row.split()
    for count in NUMBERS if len(cells) < 2 * max(NUMBERS) else ():
        name, values = cells[:-count], list(map(number, cells[-count:]))
        if not name or any(map(math.isnan, values)) or not all(math.isnan(number(word)) for word in name[2:]):
            continue
        truncated, occluded, _, x0, y0, x1, y1 = values[:7]
        # YOLO's rows may be as long, but end within the first pixel or two.
        if -1 <= truncated <= 1 and occluded in (-1, 0, 1, 2, 3) and max(x0, 2) < x1 and max(y0, 2) < y1:
            return " ".join(name), [x0, y0, x1, y1]
    return None
