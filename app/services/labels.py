"""Renames, merges and removes labels in all of a model's examples at once."""

from collections.abc import Mapping

import sqlalchemy as sa

from foveate.app.schemas import Relabelled
from foveate.app.services.examples import columns_of, label_counts
from foveate.app.services.models import Models
from foveate.app.storage.database import chunks
from foveate.app.storage.store import Store
from foveate.app.storage.tables import examples
from foveate.core.errors import InvalidInput
from foveate.core.examples import BACKGROUND, UNLABELLED, Example, clean_label
from foveate.core.labels import require_known


def change(store: Store, models: Models, name: str, given: Mapping[str, str | None]) -> Relabelled:
    """All changes are made together, so two labels can swap. Versions keep the labels that they learned."""
    changes = {clean_label(old): None if new is None else clean_label(new) for old, new in given.items()}
    if reserved := {BACKGROUND, UNLABELLED}.intersection(changes.values()):
        raise InvalidInput(f"{min(reserved)!r} cannot be a label. To remove a label, give null.")
    with store.writing() as connection:
        model = models.lock(connection, name)
        rows = connection.execute(examples.select().filter_by(model=model.id)).all()
        require_known(changes, list(label_counts(row.labels for row in rows)))
        touched = [row for row in rows if not changes.keys().isdisjoint(row.labels)]
        results = {row.id: Example.from_record(row.record, bytes).relabelled(changes) for row in touched}
        if changed := [{"key": id, **columns_of(example)} for id, example in results.items() if example]:
            connection.execute(examples.update().filter_by(model=model.id, id=sa.bindparam("key")), changed)
        gone = [row for row in touched if results[row.id] is None]
        store.release(connection, [row.file for row in gone])
        for ids in chunks([row.id for row in gone]):
            connection.execute(examples.delete().filter_by(model=model.id).where(examples.c.id.in_(ids)))
        left = label_counts(connection.scalars(sa.select(examples.c.labels).filter_by(model=model.id)))
    return Relabelled(changed=len(changed), deleted=len(gone), labels=left)
