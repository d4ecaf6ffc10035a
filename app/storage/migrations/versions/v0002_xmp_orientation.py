"""Turns the examples' boxes back where schema 1 showed an image turned by its XMP alone."""

from contextlib import suppress
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import context, op

from foveate.app.storage.database import chunks
from foveate.app.storage.files import Files, Missing
from foveate.app.storage.store import transfer
from foveate.core.errors import InvalidInput
from foveate.core.imaging import images, orientation
from foveate.core.progress import silent

revision = "0002"
down_revision = "0001"

examples = sa.table("examples", *map(sa.column, ("model", "id", "file")), sa.column("record", sa.JSON))


def upgrade() -> None:
    files: Files = context.config.attributes["files"]
    connection = op.get_bind()

    def undoing(key: str) -> int:
        with suppress(Missing, InvalidInput):
            if b"tiff:Orientation" in (data := files.get(key)):
                return images.header(data, max_pixels=2**62).undoing_xmp
        return 1

    for rows in chunks(connection.execute(sa.select(examples.c.model, examples.c.id, examples.c.file)).all()):
        for row, turn in zip(rows, transfer(undoing, [row.file for row in rows], silent, ""), strict=True):
            if turn != 1:
                its = (examples.c.model == row.model) & (examples.c.id == row.id)
                record = connection.scalar(sa.select(examples.c.record).where(its))
                connection.execute(examples.update().where(its).values(record=_turned(record, turn)))


def _turned(record: Any, turn: int) -> Any:
    size = record["size"][::-1] if orientation.transposes(turn) else record["size"]

    def moved(points: Any) -> np.ndarray:
        normalised = np.reshape(points, (-1, 2)) / record["size"]
        return np.asarray((orientation.upright_points(normalised, turn) * size).round(3))

    boxes = {
        key: [np.sort(moved(box), 0).ravel().tolist() for box in record[key]] for key in ("xyxy", "crowds")
    }
    outlines = [[moved(polygon).tolist() for polygon in outline] for outline in record["outlines"]]
    return record | boxes | {"size": size, "outlines": outlines}
