"""Detections as CSV. It imports nothing heavy, so a client can use it too."""

import csv
import io
from collections.abc import Iterable

from foveate.app import schemas

COLUMNS = "label", "confidence", "x_min", "y_min", "x_max", "y_max"
PROVENANCE = "model", "version", "threshold"
FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"


def csv_columns(zeros: bool = False) -> tuple[str, ...]:
    return (*COLUMNS, *PROVENANCE, "warnings") if zeros else COLUMNS


def csv_rows(result: schemas.DetectResult, zeros: bool = False) -> list[tuple[object, ...]]:
    """With `zeros`, an image with nothing has one row, whose label and box are empty."""
    rows: list[tuple[object, ...]] = [(d.label, d.confidence, *d.box.xyxy) for d in result.detections]
    if not zeros:
        return rows
    about = *(getattr(result, column) for column in PROVENANCE), " ".join(result.warnings)
    return [(*row, *about) for row in rows or [(None,) * len(COLUMNS)]]


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()
