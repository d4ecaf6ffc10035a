"""Putting images into a collection, and taking them out."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from foveate.app.schemas import DetectOptions, Imported, Skipped
from foveate.app.schemas.collections import Metadata
from foveate.app.services import detection, pictures, tags
from foveate.app.services.collections import find_collection
from foveate.app.services.jobs import Jobs, Receipt, no_receipt
from foveate.app.services.pictures import Decoder
from foveate.app.services.registry import Registry, Served
from foveate.app.storage import tables
from foveate.app.storage.files import Missing
from foveate.app.storage.store import Store
from foveate.app.storage.tables import Row, images, vectors
from foveate.core import parallel
from foveate.core.datasets.archive import Archive
from foveate.core.errors import Conflict, InvalidInput, NotFound, TooLarge
from foveate.core.imaging.images import Picture
from foveate.core.pretrained import weights
from foveate.core.progress import Progress, silent, span
from foveate.core.retrieval.encoders import Description, open_encoder

BATCH = 32  # images in one transaction
MAX_ID_BYTES = 2000  # PostgreSQL's indexes take little more
UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # surrogates stand for an argument's undecodable bytes


def clean_id(id: str) -> str:
    """An id as it is stored: its accents are composed, as they are in the names from a zip."""
    if not id or UNSTORABLE.search(id):
        raise InvalidInput("An image's id is Unicode text that is not empty and has no null character.")
    return unicodedata.normalize("NFC", id)


def no_such_image(collection: str) -> NotFound:
    return NotFound(f"The collection {collection!r} has no image with that id. List its images.")


def combined(parts: Sequence[Imported], archive: Archive) -> Imported:
    return Imported(
        format="images",
        images=sum(part.images for part in parts),
        boxes=sum(part.boxes for part in parts),
        replaced=sum(part.replaced for part in parts),
        skipped=[*map(Skipped.model_validate, archive.skipped), *(s for part in parts for s in part.skipped)],
    )


@dataclass(frozen=True, eq=False)
class Target:
    """A collection, with the version of its model that serves now."""

    collection: Row
    model: Served | None


@dataclass(frozen=True, eq=False)
class Entry:
    """An image that is ready to be saved. Without `metadata`, it keeps that of the image it replaces."""

    id: str
    read: Callable[[], bytes]
    size: tuple[int, int]
    thumbnail: bytes
    description: Description
    detections: list[dict[str, Any]]
    metadata: Metadata | None = None


class Indexing:
    def __init__(self, store: Store, decoder: Decoder, registry: Registry, jobs: Jobs) -> None:
        self._store, self._decoder, self._registry, self._jobs = store, decoder, registry, jobs

    def target(self, name: str) -> Target:
        with self._store.reading() as connection:
            collection = find_collection(connection, name)
        return Target(collection, self._model(collection))

    def prepare(
        self, target: Target, id: str, read: Callable[[], bytes], metadata: Metadata | None = None
    ) -> Entry:
        """Describe an image, to `save` it. This only computes."""
        if len((id := clean_id(id)).encode()) > MAX_ID_BYTES:
            raise InvalidInput(f"An image's id has at most {MAX_ID_BYTES} bytes.")
        encoder, model = open_encoder(target.collection.encoder), target.model

        def decode_scale(*size: int) -> float:
            for_model = model.model.detector.decode_scale(*size) if model else 0
            return max(encoder.decode_scale(*size), for_model, pictures.THUMBNAIL_SIDE / max(size))

        with self._decoder.open(read(), decode_scale) as picture:
            thumbnail, described = (
                pictures.preview(picture, pictures.THUMBNAIL_SIDE),
                encoder.describe(picture),
            )
            detections = _detect(model, picture) if model and not picture.intensities else []
        if model and picture.intensities:  # the model has a range of its own
            with self._decoder.open_for(model.model.detector, read()) as picture:
                detections = _detect(model, picture)
        return Entry(id, read, picture.size, thumbnail, described, detections, metadata)

    def delete(self, name: str, id: str) -> None:
        with self._store.writing() as connection:
            if not self._remove(connection, find_collection(connection, name, keep=True), [clean_id(id)]):
                raise no_such_image(name)

    def import_archive(
        self,
        name: str,
        archive: Archive,
        progress: Progress = silent,
        receipt: Receipt[Imported] = no_receipt,
    ) -> Imported:
        """Index a zip or folder in this process. Each id is the file's name in the archive."""
        names, total = archive.names, len(archive.names)
        parts = [
            self.import_batch(
                name,
                archive,
                names[i : i + BATCH],
                span(progress, i / total, min((i + BATCH) / total, 1)),
                receipt,
            )
            for i in range(0, total, BATCH)
        ]
        return combined(parts, archive)

    def import_batch(
        self,
        name: str,
        archive: Archive,
        names: Sequence[str],
        progress: Progress = silent,
        receipt: Receipt[Imported] = no_receipt,
    ) -> Imported:
        """Index some files in one transaction. A bad one fails alone."""
        target = self.target(name)
        open_encoder(target.collection.encoder, span(progress, 0, 0))
        weights.fetch_for(target.model, span(progress, 0, 0))

        def prepare(file: str) -> Entry | Skipped:
            try:
                return self.prepare(target, file, partial(archive.read, file))
            except InvalidInput as error:
                return Skipped(file=file, reason=str(error))

        done = parallel.map(prepare, names, progress, "indexing")
        entries = [outcome for outcome in done if isinstance(outcome, Entry)]
        skipped = [outcome for outcome in done if isinstance(outcome, Skipped)]
        return self.save(target, entries, skipped, receipt)

    def save(
        self,
        target: Target,
        entries: Sequence[Entry],
        skipped: Sequence[Skipped] = (),
        receipt: Receipt[Imported] = no_receipt,
    ) -> Imported:
        """Add or replace images in one transaction."""
        collection, model = target.collection, target.model
        sources = [read for entry in entries for read in (entry.read, partial(bytes, entry.thumbnail))]
        with self._store.adding(pictures.KIND, sources) as (connection, keys):
            now = find_collection(connection, collection.name, keep=True)
            if now.id != collection.id:
                raise Conflict("The collection was deleted and made again meanwhile. Send the image again.")
            former = self._remove(connection, collection, [entry.id for entry in entries])
            for entry, file, thumbnail in zip(entries, keys[::2], keys[1::2], strict=True):
                metadata = former.get(entry.id, {}) if entry.metadata is None else entry.metadata
                files = {"file": file, "thumbnail": thumbnail, "detected_by": _stamp(model)}
                _insert(connection, collection.id, entry, metadata, files)
            boxes = sum(len(entry.detections) for entry in entries)
            imported = Imported(
                format="images", images=len(entries), boxes=boxes, replaced=len(former), skipped=list(skipped)
            )
            receipt(connection, imported)
        # The job that applies a new version may have ended before these images arrived.
        if now.model != collection.model or _stamp(self._model(now)) != _stamp(model):
            with self._store.writing() as connection:
                self._jobs.submit(connection, "relabel", now.id, now.name)
        return imported

    def relabel(self, name: str, progress: Progress = silent) -> int:
        """Run the collection's model over the images that its serving version has not seen."""
        with self._store.reading() as connection:
            collection = find_collection(connection, name)
        model = self._registry.get(collection.model, fresh=True) if collection.model else None
        stale = sa.and_(images.c.collection == collection.id, images.c.detected_by != _stamp(model))
        with self._store.reading() as connection:
            numbers = connection.scalars(sa.select(images.c.number).where(stale)).all()
        weights.fetch_for(model, span(progress, 0, 0))

        def look(row: Row) -> list[dict[str, Any]]:
            if model:
                with suppress(Missing, TooLarge):  # deleted meanwhile, or more than the model takes
                    data = self._store.files.get(row.file)
                    with self._decoder.open_for(model.model.detector, data) as picture:
                        return _detect(model, picture)
            return []

        for start in range(0, len(numbers), BATCH):
            with self._store.reading() as connection:
                batch = images.select().where(images.c.number.in_(numbers[start : start + BATCH]))
                rows = connection.execute(batch).all()
            part = span(progress, start / len(numbers), (start + len(rows)) / len(numbers))
            found = parallel.map(look, rows, part, "detecting")
            with self._store.writing() as connection:
                find_collection(connection, name, keep=True)
                self._store.database.lock(connection, [f"{collection.id} {row.id}" for row in rows])
                for row, detections in zip(rows, found, strict=True):
                    values = {"detections": detections, "detected_by": _stamp(model)}
                    if connection.execute(images.update().filter_by(number=row.number), values).rowcount:
                        connection.execute(tables.tags.delete().filter_by(image=row.number))
                        _tag(connection, collection.id, row.number, detections, row.metadata)
        return len(numbers)

    def _model(self, collection: Row) -> Served | None:
        """A collection outlives its model: new images then have no detections."""
        with suppress(NotFound):
            return self._registry.get(collection.model, fresh=True) if collection.model else None
        return None

    def _remove(self, connection: sa.Connection, collection: Row, ids: Sequence[str]) -> dict[str, Metadata]:
        """Delete those of the images that exist, and return their metadata."""
        self._store.database.lock(connection, [f"{collection.id} {id}" for id in ids])
        found = images.delete().where(images.c.collection == collection.id, images.c.id.in_(ids))
        rows = connection.execute(
            found.returning(images.c.id, images.c.file, images.c.thumbnail, images.c.metadata)
        ).all()
        if rows:
            self._store.release(connection, [key for row in rows for key in (row.file, row.thumbnail)])
        return {row.id: row.metadata for row in rows}


def _stamp(model: Served | None) -> str:
    return model.digest if model else ""


def _detect(model: Served, picture: Picture) -> list[dict[str, Any]]:
    return [each.model_dump() for each in detection.detect(model, picture, DetectOptions()).detections]


def _insert(
    connection: sa.Connection, collection_id: str, entry: Entry, metadata: Metadata, files: dict[str, str]
) -> None:
    columns = {
        "collection": collection_id, "id": entry.id, "width": entry.size[0], "height": entry.size[1],
        "metadata": metadata, "windows": entry.description.xyxy.tolist(), "detections": entry.detections,
    }  # fmt: skip
    number = connection.execute(images.insert().returning(images.c.number), columns | files).scalar_one()
    rows = [
        {"image": number, "part": part, "collection": collection_id, "embedding": vector}
        for part, vector in enumerate(entry.description.vectors)
    ]
    connection.execute(vectors.insert(), rows)
    _tag(connection, collection_id, number, entry.detections, metadata)


def _tag(
    connection: sa.Connection,
    collection_id: str,
    number: int,
    detections: list[dict[str, Any]],
    metadata: Metadata,
) -> None:
    if found := tags.of_image(collection_id, (each["label"] for each in detections), metadata):
        connection.execute(tables.tags.insert(), [{"tag": tag, "image": number} for tag in found])
