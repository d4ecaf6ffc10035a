"""Detections as CSV. It imports nothing heavy, so a client can use it too."""

import csv
import io
from collections.abc import Iterable

from foveate.app import schemas

CSV_COLUMNS = ("label", "confidence", "x_min", "y_min", "x_max", "y_max")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_rows(result: schemas.DetectResult) -> list[tuple[object, ...]]:
    return [(each.label, each.confidence, *each.box.xyxy) for each in result.detections]


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
