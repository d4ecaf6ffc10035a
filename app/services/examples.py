"""A model's examples: imported by the zip, or added, corrected and deleted one by one."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import sqlalchemy as sa

from foveate.app import schemas
from foveate.app.schemas import Annotation, ExactBox, ExampleInfo, ExamplePage, Imported, LabelledBox, Page
from foveate.app.services import pictures
from foveate.app.services.jobs import Receipt, no_receipt
from foveate.app.services.models import Models
from foveate.app.services.pictures import Link, relative_link
from foveate.app.settings import Settings
from foveate.app.storage.database import chunks
from foveate.app.storage.store import Store, transfer
from foveate.app.storage.tables import Row, examples, models
from foveate.core.datasets.archive import require_within
from foveate.core.errors import NotFound
from foveate.core.examples import Example, Kind, photo, single
from foveate.core.progress import Progress, silent

if TYPE_CHECKING:
    from foveate.core.datasets.reading import Dataset


def summary(dataset: "Dataset", replaced: int = 0) -> Imported:
    return Imported(
        format=dataset.format,
        images=len(dataset.examples),
        boxes=dataset.boxes,
        replaced=replaced,
        skipped=[schemas.Skipped.model_validate(each) for each in dataset.skipped],
    )


class Examples:
    def __init__(self, settings: Settings, store: Store, models: Models) -> None:
        self._settings, self._store, self._models = settings, store, models

    def import_dataset(
        self,
        name: str,
        dataset: "Dataset",
        progress: Progress = silent,
        receipt: Receipt[Imported] = no_receipt,
    ) -> Imported:
        """All of its examples are added, or none. One that was seen before gets the new labels."""
        self._models.require_changeable(name)
        with self._saving(name, dataset.examples, dataset.unlabelled, progress) as (connection, replaced):
            imported = summary(dataset, replaced)
            receipt(connection, imported)
        return imported

    def add(
        self, name: str, data: bytes, annotation: Annotation, file_name: str = "", link: Link = relative_link
    ) -> ExampleInfo:
        self._models.require_changeable(name)
        require_within(len(data), self._settings.max_image_bytes)
        example = self._annotate(data, file_name, annotation)
        with self._saving(name, [replace(example, name=file_name or example.id)]) as (connection, _):
            return _info(self._row(connection, self._models.find(connection, name), example.id), link)

    def correct(self, name: str, id: str, annotation: Annotation, link: Link = relative_link) -> ExampleInfo:
        """Boxes that stay as they were keep their outlines."""
        self._models.require_changeable(name)
        with self._store.reading() as connection:
            row = self._row(connection, self._models.find(connection, name), id)
        old = Example.from_record(row.record, partial(self._store.files.get, row.file))
        new = self._annotate(old.read(), old.name, annotation, None if old.kind == "photo" else old.kind)
        new = replace(new, split=old.split)
        if new.kind == old.kind == "photo":
            outlines = {
                ExactBox.of(box).xyxy: each
                for box, each in zip(old.xyxy.tolist(), old.outlines, strict=False)
            }
            kept = tuple(outlines.get(ExactBox.of(box).xyxy, ()) for box in new.xyxy.tolist())
            new = replace(new, outlines=kept if any(kept) else (), crowds=old.crowds)
        with self._store.writing() as connection:
            model = self._models.lock(connection, name)
            connection.execute(examples.update().filter_by(model=model.id, id=id).values(_columns(new)))
            return _info(self._row(connection, model, id), link)

    def get(self, name: str, id: str, link: Link = relative_link) -> ExampleInfo:
        with self._store.reading() as connection:
            return _info(self._row(connection, self._models.find(connection, name), id), link)

    def page(
        self, name: str, page: Page, label: str | None = None, link: Link = relative_link
    ) -> ExamplePage:
        """Newest first."""
        if self._models.is_pretrained(name):
            return ExamplePage(examples=[], total=0, labels={})
        with self._store.reading() as connection:
            mine = examples.c.model == self._models.find(connection, name).id
            newest = examples.c.position.desc()
            listed = connection.execute(
                sa.select(examples.c.id, examples.c.labels).where(mine).order_by(newest)
            ).all()
            ids = [each.id for each in listed if label is None or label in each.labels]
            shown = examples.c.id.in_(ids[page.offset :][: page.limit])
            rows = connection.execute(examples.select().where(mine, shown).order_by(newest)).all()
        counts = Counter(label for each in listed for label in each.labels)
        return ExamplePage(
            examples=[_info(row, link) for row in rows], total=len(ids), labels=dict(sorted(counts.items()))
        )

    def delete(self, name: str, id: str) -> None:
        with self._store.writing() as connection:
            model = self._models.lock(connection, name)
            # A training that is under way may still read the file.
            self._store.release(connection, [self._row(connection, model, id).file], owner=model.id)
            connection.execute(examples.delete().filter_by(model=model.id, id=id))

    def load(self, name: str, scratch: Path, progress: Progress = silent) -> list[Example]:
        """All of them, oldest first, with their files on this machine."""
        rows = self._all(name)
        paths = transfer(lambda row: self._store.files.path(row.file, scratch), rows, progress, "loading")
        return [
            Example.from_record(row.record, path.read_bytes) for row, path in zip(rows, paths, strict=True)
        ]

    def export(self, name: str, file: IO[bytes]) -> None:
        """Write them as a COCO zip."""
        from foveate.core.datasets.export import write_coco

        read = self._store.files.get
        write_coco(
            [Example.from_record(row.record, partial(read, row.file)) for row in self._all(name)], file
        )

    def _all(self, name: str) -> Sequence[Row]:
        if self._models.is_pretrained(name):
            raise NotFound(f"The pretrained model {name!r} comes without its examples.")
        with self._store.reading() as connection:
            mine = examples.select().filter_by(model=self._models.find(connection, name).id)
            return connection.execute(mine.order_by(examples.c.position)).all()

    def _annotate(self, data: bytes, name: str, annotation: Annotation, kind: Kind | None = None) -> Example:
        limit = self._settings.max_image_pixels
        if annotation.label is not None:
            return single(data, name, annotation.label, kind, max_pixels=limit)
        boxes = annotation.boxes or []
        return photo(data, name, [b.box.xyxy for b in boxes], [b.label for b in boxes], max_pixels=limit)

    @contextmanager
    def _saving(
        self,
        name: str,
        given: Sequence[Example],
        unlabelled: Collection[str] = (),
        progress: Progress = silent,
    ) -> Iterator[tuple[sa.Connection, int]]:
        """The transaction that saves examples, and how many of them were there before."""
        by_id = {example.id: example for example in given}
        with self._store.reading() as connection:
            owner = connection.scalar(sa.select(models.c.id).filter_by(name=name)) or ""
            seen = _present(connection, owner, list(by_id))
        fresh = [example for example in by_id.values() if example.id not in seen]
        sources = [example.read for example in fresh]
        with self._store.adding(pictures.KIND, sources, owner, progress) as (connection, keys):
            model = self._models.lock(connection, name, create=True)
            present = _present(connection, model.id, list(by_id))  # others may have written meanwhile
            files = {example.id: key for example, key in zip(fresh, keys, strict=True)}
            self._store.release(connection, [files.pop(id) for id in present & files.keys()])
            first = time.time_ns()
            if added := [
                {"id": id, "position": first + i, "file": key, **_columns(by_id[id])}
                for i, (id, key) in enumerate(files.items())
            ]:
                connection.execute(examples.insert().values(model=model.id), added)
            if changed := [{"key": id, **_columns(by_id[id])} for id in present.difference(unlabelled)]:
                connection.execute(
                    examples.update().filter_by(model=model.id, id=sa.bindparam("key")), changed
                )
            yield connection, len(present)

    def _row(self, connection: sa.Connection, model: Row, id: str) -> Row:
        query = examples.select().filter_by(model=model.id, id=id)
        if not id.isalnum() or (row := connection.execute(query).first()) is None:
            raise NotFound(f"The model {model.name!r} has no example with that id. List its examples.")
        return row


def _present(connection: sa.Connection, model_id: str, ids: list[str]) -> set[str]:
    mine = sa.select(examples.c.id).filter_by(model=model_id)
    return {id for chunk in chunks(ids) for id in connection.scalars(mine.where(examples.c.id.in_(chunk)))}


def _columns(example: Example) -> dict[str, Any]:
    return {"labels": list(example.labels), "record": example.record()}


def _info(row: Row, link: Link) -> ExampleInfo:
    record = row.record
    whole = record["kind"] != "photo"
    boxes = [] if whole else zip(record["labels"], record["xyxy"], strict=True)
    return ExampleInfo(
        id=row.id,
        name=record["name"],
        kind=record["kind"],
        split=record["split"],
        image=schemas.ImageSize(width=record["size"][0], height=record["size"][1]),
        label=record["labels"][0] if whole else None,
        boxes=[LabelledBox(label=label, box=ExactBox.of(box)) for label, box in boxes],
        image_url=link(row.file, pictures.VIEW_SIDE),
        thumbnail_url=link(row.file, pictures.THUMBNAIL_SIDE),
        original_url=link(row.file, None),
    )
