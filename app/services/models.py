"""Models and their versions: listing, publishing, choosing and deleting."""

import hashlib
import re
import time
from collections import defaultdict
from contextlib import suppress

import sqlalchemy as sa

from foveate.app.schemas import ModelInfo, ModelList, Page, VersionInfo
from foveate.app.schemas.common import NAME
from foveate.app.services.deletion import Deletion
from foveate.app.services.jobs import Jobs, Receipt, no_receipt
from foveate.app.services.registry import Registry, describe, no_such_model, warm_up
from foveate.app.storage.database import chunks
from foveate.app.storage.store import Store
from foveate.app.storage.tables import Row, examples, is_live, models, new_id, versions
from foveate.core import model_file
from foveate.core.errors import Conflict, FoveateError, InvalidInput, NotFound
from foveate.core.model import Model

MAX_DESCRIBED = 5  # labels in the line that describes a taught model


def require_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise InvalidInput("A name has 1 to 64 of a-z, 0-9, _ and -, and begins with a letter or digit.")


def checked_model(data: bytes) -> Model:
    """The model in an uploaded file, once it has been seen to run."""
    model = model_file.load(data)
    try:
        warm_up(model)
    except FoveateError:
        raise
    except Exception as error:  # ONNX Runtime, OpenCV and NumPy each have errors of their own
        raise InvalidInput("The model file's parts do not fit together. Export it again.") from error
    return model


class Models:
    def __init__(self, store: Store, registry: Registry, jobs: Jobs, deletion: Deletion) -> None:
        self._store, self._registry, self._jobs, self._deletion = store, registry, jobs, deletion

    def all(self, page: Page | None = None) -> ModelList:
        """In the order of their names: one page of them, or every one."""
        pretrained = {}
        for name in self._registry.pretrained:
            with suppress(Conflict):  # a damaged file must not hide the other models
                pretrained[name] = self.get(name)
        with self._store.reading() as connection:
            names = sorted(
                {*pretrained, *connection.scalars(sa.select(models.c.name).where(is_live(models)))}
            )
        shown = names[page.offset :][: page.limit] if page else names
        found = {each.name: each for some in chunks(shown) for each in self._stored(models.c.name.in_(some))}
        found |= pretrained
        return ModelList(
            models=[found[name] for name in shown if name in found],
            total=len(names),
            default=self._registry.default,
            photo_default=self._registry.photo_default,
        )

    def get(self, name: str) -> ModelInfo:
        require_name(name)
        if pretrained := self._registry.pretrained.get(name):
            return _info(name, 1, [pretrained.info], examples=0, pretrained=True)
        if not (found := self._stored(models.c.name == name)):
            raise no_such_model(name)
        return found[0]

    def is_pretrained(self, name: str) -> bool:
        return name in self._registry.pretrained

    def require_changeable(self, name: str) -> None:
        """Whether a model of this name may be made or changed; worth asking before a long upload."""
        require_name(name)
        if self.is_pretrained(name):
            raise Conflict(f"{name!r} is a pretrained model, which cannot be changed. Choose another name.")
        if name == "list":
            raise InvalidInput("DeepStack's routes reserve the name 'list'. Choose another.")

    def find(self, connection: sa.Connection, name: str) -> Row:
        require_name(name)
        if (row := connection.execute(models.select().where(models.c.name == name)).first()) is None:
            raise no_such_model(name)
        return row

    def lock(self, connection: sa.Connection, name: str, *, create: bool = False) -> Row:
        """A model's row, which no other transaction can change or delete until this one ends."""
        self.require_changeable(name)
        self._store.database.lock(connection, [f"model {name}"])
        if create:
            added = self._store.database.insert(models).values(id=new_id(), name=name, last_version=0)
            connection.execute(added.on_conflict_do_nothing())
        return self.find(connection, name)

    def publish(self, name: str, model: Model, receipt: Receipt[VersionInfo] = no_receipt) -> VersionInfo:
        """Add a version, and serve it. Nothing refers to its file until that is whole and on disk."""
        self.require_changeable(name)
        data = model_file.dump(model)
        with self._store.adding("models", [lambda: data]) as (connection, [key]):
            row = self.lock(connection, name, create=True)
            info = describe(model, row.last_version + 1, len(data), time.time())
            stored = {
                "file": key,
                "sha256": hashlib.sha256(data).hexdigest(),
                "info": info.model_dump(mode="json"),
            }
            connection.execute(versions.insert().values(model=row.id, version=info.version, **stored))
            self._serve(connection, row, serving=info.version, last_version=info.version)
            receipt(connection, info)
        self._registry.forget()
        return info

    def serving(self, name: str) -> Model | None:
        return self._registry.get(name, fresh=True).model if self.get(name).version else None

    def upload(self, name: str, model: Model) -> ModelInfo:
        """Add a model that was trained elsewhere as a new version."""
        self.publish(name, model)
        return self.get(name)

    def serve(self, name: str, version: int) -> ModelInfo:
        self.require_changeable(name)
        self._registry.get(f"{name}@{version}", fresh=True)  # a damaged version must not replace a sound one
        with self._store.writing() as connection:
            row = self.lock(connection, name)
            self._version(connection, row, version)
            if row.serving != version:
                self._serve(connection, row, serving=version)
        self._registry.forget()
        return self.get(name)

    def delete_version(self, name: str, version: int) -> None:
        with self._store.writing() as connection:
            row = self.lock(connection, name)
            if row.serving == version:
                raise Conflict(
                    f"Version {version} is being served. Serve another first, or delete the model."
                )
            self._store.release(connection, [self._version(connection, row, version).file])
            connection.execute(versions.delete().filter_by(model=row.id, version=version))
        self._registry.forget()

    def delete(self, name: str) -> None:
        """Its versions and examples go too, and its unfinished jobs are cancelled."""
        with self._store.writing() as connection:
            row = self.lock(connection, name)
            self._deletion.mark(connection, models, row, "The model was deleted.")
        self._registry.forget()
        self._deletion.purge_model(row)

    def _serve(self, connection: sa.Connection, row: Row, **values: int) -> None:
        connection.execute(models.update().filter_by(id=row.id).values(values))
        self._jobs.relabel_with(connection, row.name)

    def _version(self, connection: sa.Connection, row: Row, version: int) -> Row:
        query = versions.select().filter_by(model=row.id, version=version)
        if (found := connection.execute(query).first()) is None:
            raise NotFound(f"The model {row.name!r} has no version {version}. Look its versions up.")
        return found

    def _stored(self, which: sa.ColumnElement[bool]) -> list[ModelInfo]:
        count = sa.select(sa.func.count()).where(examples.c.model == models.c.id).scalar_subquery()
        trained = sa.select(versions.c.model, versions.c.info).join(models).order_by(versions.c.version)
        with self._store.reading() as connection:
            rows = connection.execute(sa.select(models, count.label("examples")).where(which)).all()
            infos = defaultdict(list)
            for owner, info in connection.execute(trained.where(which)):
                infos[owner].append(VersionInfo.model_validate(info))
        return [_info(row.name, row.serving, infos[row.id], row.examples, pretrained=False) for row in rows]


def _info(
    name: str, serving: int | None, infos: list[VersionInfo], examples: int, pretrained: bool
) -> ModelInfo:
    served = next((info for info in infos if info.version == serving), None)
    return ModelInfo(
        name=name,
        description=_description(served) if served else "It has not been trained yet.",
        pretrained=pretrained,
        version=serving,
        preset=served.preset if served else None,
        labels=served.labels if served else [],
        evaluation=served.evaluation if served else None,
        examples=examples,
        versions=infos,
    )


def _description(version: VersionInfo) -> str:
    named, others = version.labels[:MAX_DESCRIBED], len(version.labels) - MAX_DESCRIBED
    *first, last = [*named, f"{others} more"] if others > 0 else named
    return version.description or f"Taught to find {', '.join(first)}{' and ' * bool(first)}{last}."
