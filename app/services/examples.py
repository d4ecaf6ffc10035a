"""A model's examples: imported by the zip, or added, corrected and deleted one by one."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, compress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import sqlalchemy as sa

from foveate.app import schemas
from foveate.app.schemas import (
    Annotation,
    ExactBox,
    ExampleInfo,
    ExamplePage,
    ExampleQuery,
    Imported,
    LabelledBox,
)
from foveate.app.services import pictures
from foveate.app.services.jobs import Receipt, no_receipt
from foveate.app.services.models import Models
from foveate.app.services.pictures import Link, relative_link
from foveate.app.settings import Settings
from foveate.app.storage.database import chunks
from foveate.app.storage.files import Missing
from foveate.app.storage.store import Store, transfer
from foveate.app.storage.tables import Row, examples, models
from foveate.core.datasets.archive import Skipped, require_within
from foveate.core.errors import Conflict, NotFound
from foveate.core.examples import Example, Kind, identify, photo, single
from foveate.core.progress import Progress, silent

if TYPE_CHECKING:
    from foveate.core.datasets.reading import Dataset

MAX_NAMED = 3  # examples in an error
DELETED = "Its example was deleted during the import."


class Saved(NamedTuple):
    """How many examples were there before, and the ids of those that somebody deleted during the saving."""

    replaced: int
    deleted: set[str]


def summary(dataset: Dataset, replaced: int = 0) -> Imported:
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
        dataset: Dataset,
        progress: Progress = silent,
        receipt: Receipt[Imported] = no_receipt,
    ) -> Imported:
        """All of its examples are added, or none. One that was seen before gets the new labels."""
        self._models.require_changeable(name)
        with self._saving(name, dataset.examples, dataset.without_labels, progress) as (connection, saved):
            kept = [example for example in dataset.examples if example.id not in saved.deleted]
            late = [Skipped(each.name, DELETED) for each in dataset.examples if each.id in saved.deleted]
            imported = summary(
                replace(dataset, examples=kept, skipped=dataset.skipped + late), saved.replaced
            )
            receipt(connection, imported)
        return imported

    def annotated(self, data: bytes, file_name: str, annotation: Annotation) -> Example:
        """An example to `add`. This only computes."""
        require_within(len(data), self._settings.max_image_bytes)
        return self._annotate(data, file_name, annotation)

    def add(self, name: str, example: Example, link: Link = relative_link) -> ExampleInfo:
        """An image that was there gets the new labels, but loses none to being added as unlabelled."""
        self._models.require_changeable(name)
        named = replace(example, name=example.name or example.id)
        while True:
            with self._saving(name, [named], [named.id] if named.is_unlabelled else []) as (
                connection,
                saved,
            ):
                if not saved.deleted:
                    return _info(self._row(connection, self._models.find(connection, name), example.id), link)

    def fetch(self, name: str, id: str) -> Example:
        """A stored example with its file in memory, to be `corrected`."""
        self._models.require_changeable(name)
        with self._store.reading() as connection:
            row = self._row(connection, self._models.find(connection, name), id)
        data = self._read(row)
        return Example.from_record(row.record, lambda: data)

    def corrected(self, old: Example, annotation: Annotation) -> Example:
        """Boxes that stay as they were keep their outlines. This only computes."""
        new = self._annotate(old.read(), old.name, annotation, None if old.kind == "photo" else old.kind)
        new = replace(new, id=old.id, split=old.split)
        if new.kind == old.kind == "photo":
            outlines = {
                ExactBox.of(box).xyxy: each
                for box, each in zip(old.xyxy.tolist(), old.outlines, strict=False)
            }
            kept = tuple(outlines.get(ExactBox.of(box).xyxy, ()) for box in new.xyxy.tolist())
            new = replace(new, outlines=kept if any(kept) else (), crowds=old.crowds)
            if annotation.partial is None and old.partial and old.labels and new.labels:
                new = replace(new, partial=True)
        return new

    def update(self, name: str, example: Example, link: Link = relative_link) -> ExampleInfo:
        with self._store.writing() as connection:
            model = self._models.lock(connection, name)
            connection.execute(
                examples.update().filter_by(model=model.id, id=example.id).values(columns_of(example))
            )
            return _info(self._row(connection, model, example.id), link)

    def get(self, name: str, id: str, link: Link = relative_link) -> ExampleInfo:
        with self._store.reading() as connection:
            return _info(self._row(connection, self._models.find(connection, name), id), link)

    def page(self, name: str, query: ExampleQuery, link: Link = relative_link) -> ExamplePage:
        """Newest first. Unlabelled photos alone come in the order that the serving version asks for them."""
        if self._models.is_pretrained(name):
            return ExamplePage(examples=[], total=0, labels={})
        serving = self._models.serving(name) if query.unlabelled else None
        ranks = {id: rank for rank, id in enumerate(serving.to_label)} if serving else {}
        with self._store.reading() as connection:
            model = self._models.find(connection, name)
            mine, is_partial = examples.c.model == model.id, examples.c.record["partial"].as_boolean()
            summaries = sa.select(examples.c.id, examples.c.labels, is_partial.label("partial")).where(mine)
            listed = connection.execute(summaries.order_by(examples.c.position.desc())).all()
            waiting = {each.id for each in listed if each.partial and not each.labels}
            ids = [
                each.id
                for each in listed
                if query.label in (None, *each.labels) and query.unlabelled in (None, each.id in waiting)
            ]
            ids.sort(key=lambda id: ranks.get(id, len(ranks)))
            shown = ids[query.offset :][: query.limit]
            found = connection.execute(examples.select().where(mine, examples.c.id.in_(shown)))
            rows = {row.id: row for row in found}
        return ExamplePage(
            examples=[_info(rows[id], link) for id in shown if id in rows],
            total=len(ids),
            labels=label_counts(each.labels for each in listed),
            unlabelled=len(waiting),
        )

    def delete(self, name: str, id: str) -> None:
        with self._store.writing() as connection:
            model = self._models.lock(connection, name)
            self._store.release(connection, [self._row(connection, model, id).file])
            connection.execute(examples.delete().filter_by(model=model.id, id=id))

    def load(self, name: str, scratch: Path, progress: Progress = silent) -> list[Example]:
        """All of them, oldest first, with their files in `scratch`, which no later deletion touches."""
        paths: dict[str, Path | None] = {}

        def hold(key: str) -> Path | None:
            with suppress(Missing):
                return self._store.files.hold(key, scratch)
            return None

        rows = self._all(name)
        while wanted := [row.file for row in rows if row.file not in paths]:
            paths.update(zip(wanted, transfer(hold, wanted, progress, "loading"), strict=True))
            if not all(paths[key] for key in wanted):
                rows = self._all(name)  # a file is only lost if its example was not deleted just now
        if lost := [row for row in rows if paths[row.file] is None]:
            raise _lost(lost)
        return [Example.from_record(row.record, path.read_bytes) for row in rows if (path := paths[row.file])]

    def export(self, name: str, file: IO[bytes], scratch: Path, options: schemas.ExportOptions) -> None:
        """Write them as a zip."""
        from foveate.core.datasets.export import WRITERS

        WRITERS[options.format](self.load(name, scratch), file)

    def _read(self, row: Row) -> bytes:
        try:
            return self._store.files.get(row.file)
        except Missing:
            raise _lost([row]) from None

    def _is_intact(self, row: Row) -> bool:
        with suppress(Missing):
            return identify(self._store.files.get(row.file)) == str(row.id)
        return False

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
        made = photo(data, name, [b.box.xyxy for b in boxes], [b.label for b in boxes], max_pixels=limit)
        return replace(made, partial=bool(annotation.partial))

    @contextmanager
    def _saving(
        self,
        name: str,
        given: Sequence[Example],
        without_labels: Collection[str] = (),
        progress: Progress = silent,
    ) -> Iterator[tuple[sa.Connection, Saved]]:
        """The transaction that saves examples. One that is there keeps its file, unless that is damaged."""
        by_id = {example.id: example for example in given}
        with self._store.reading() as connection:
            seen = list(_present(connection, name, list(by_id)).values())
        intact = {row.id for row in compress(seen, transfer(self._is_intact, seen, progress, "checking"))}
        fresh = [id for id in by_id if id not in intact]
        sources = [by_id[id].read for id in fresh]
        with self._store.adding(pictures.KIND, sources, progress) as (connection, keys):
            model = self._models.lock(connection, name, create=True)
            present = _present(connection, name, list(by_id))  # others may have written meanwhile
            files, first = dict(zip(fresh, keys, strict=True)), time.time_ns()
            update = examples.update().filter_by(model=model.id, id=sa.bindparam("key"))
            if added := [
                {"id": id, "position": first + i, "file": key, **columns_of(by_id[id])}
                for i, (id, key) in enumerate(files.items())
                if id not in present
            ]:
                connection.execute(examples.insert().values(model=model.id), added)
            if repaired := [id for id in files if id in present]:
                self._store.release(connection, [present[id].file for id in repaired])
                connection.execute(update, [{"key": id, "file": files[id]} for id in repaired])
            if changed := [
                {"key": id, **columns_of(by_id[id])} for id in present if id not in without_labels
            ]:
                connection.execute(update, changed)
            yield connection, Saved(replaced=len(present), deleted=intact - present.keys())

    def _row(self, connection: sa.Connection, model: Row, id: str) -> Row:
        query = examples.select().filter_by(model=model.id, id=id)
        if not id.isalnum() or (row := connection.execute(query).first()) is None:
            raise NotFound(f"The model {model.name!r} has no example with that id. List its examples.")
        return row


def _present(connection: sa.Connection, name: str, ids: list[str]) -> dict[str, Row]:
    mine = sa.select(examples.c.id, examples.c.file).join(models).where(models.c.name == name)
    found = (connection.execute(mine.where(examples.c.id.in_(chunk))) for chunk in chunks(ids))
    return {row.id: row for rows in found for row in rows}


def _lost(rows: Sequence[Row]) -> Conflict:
    named = ", ".join(f"{row.record['name'][:100]!r} ({row.id})" for row in rows[:MAX_NAMED])
    others = f" and {len(rows) - MAX_NAMED} more" if len(rows) > MAX_NAMED else ""
    return Conflict(
        f"These examples have lost their stored files: {named}{others}. Import them again, or delete them."
    )


def label_counts(labels: Iterable[Iterable[str]]) -> dict[str, int]:
    return dict(sorted(Counter(chain(*labels)).items()))


def columns_of(example: Example) -> dict[str, Any]:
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
        partial=record.get("partial", False),
        image_url=link(row.file, pictures.VIEW_SIDE),
        thumbnail_url=link(row.file, pictures.THUMBNAIL_SIDE),
        original_url=link(row.file, None),
    )
