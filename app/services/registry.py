"""From `name` or `name@version` to a model in memory, with no database query on most requests."""

import hashlib
import logging
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib.resources import files
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from foveate.app.schemas import Evaluation, VersionInfo
from foveate.app.schemas.common import NAME, REFERENCE
from foveate.app.settings import Settings
from foveate.app.storage.files import Missing
from foveate.app.storage.store import Store
from foveate.app.storage.tables import Row, models, versions
from foveate.core import model_file
from foveate.core.errors import Conflict, Downloading, InvalidInput, NotFound, Unavailable
from foveate.core.imaging.images import Picture
from foveate.core.model import Model
from foveate.core.pretrained import weights

DEFAULT_MODEL = "demo"  # which needs no download
PHOTO_MODEL = "common"
# Shipped since after the first release, so a user's model may already have the name. Then theirs stays.
YIELDING = (PHOTO_MODEL,)
FRESH_SECONDS = 1.0  # so a new version serves in every process within this time, and its loading
OUTAGE_SECONDS = 10.0
TRIAL_SIDE = 256

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Served:
    """One version of a model. `digest` is the SHA-256 of its file."""

    name: str
    version: int
    model: Model
    digest: str = ""


def describe(model: Model, version: int, size: int, created: float) -> VersionInfo:
    return VersionInfo(
        version=version,
        preset=model.preset,
        reason=model.reason,
        description=model.description,
        labels=list(model.detector.labels),
        threshold=model.detector.threshold,
        evaluation=Evaluation.model_validate(model.evaluation),
        bytes=size,
        created_at=datetime.fromtimestamp(created, UTC),
    )


def warm_up(model: Model) -> None:
    """Run a model once, so that its graphs are compiled, and known to work, before a request needs them."""
    picture = Picture.of(np.random.default_rng(0).integers(0, 256, (TRIAL_SIDE, TRIAL_SIDE, 3), np.uint8))
    model.detector.detect(picture, 0)
    model.detector.classify(picture)


class Pretrained:
    """A model file in a folder. It is read when first needed."""

    def __init__(self, path: Path) -> None:
        self.name, self.path = path.stem, path

    @cached_property
    def served(self) -> Served:
        try:
            data = self.path.read_bytes()
            return Served(self.name, 1, model_file.load(data), hashlib.sha256(data).hexdigest())
        except (InvalidInput, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise Conflict(f"The pretrained file {self.path.name} cannot be used: {cause}") from error

    @cached_property
    def info(self) -> VersionInfo:
        model, status = self.served.model, self.path.stat()
        return describe(model, 1, status.st_size, status.st_mtime)


def find_pretrained(models_dir: Path | None) -> dict[str, Pretrained]:
    """The shipped models, and those in `models_dir`, which win where the names are the same."""
    folders: Iterable[Path] = filter(None, (Path(str(files("foveate.models"))), models_dir))
    if models_dir and not models_dir.is_dir():
        raise InvalidInput(f"FOVEATE_MODELS_DIR is {models_dir}, which is not a folder.")
    found = {}
    for folder in folders:
        for path in sorted(folder.glob(f"*{model_file.SUFFIX}")):
            if re.fullmatch(NAME, path.stem):
                found[path.stem] = Pretrained(path)
            else:
                log.warning("ignoring %s: a model's name must match %s", path, NAME)
    return found


def default_model(settings: Settings) -> str:
    return settings.default_model or DEFAULT_MODEL


def split_reference(reference: str) -> tuple[str, int | None]:
    if not re.fullmatch(REFERENCE, reference):
        raise InvalidInput("Name a model as `name` or `name@version`, in lower case.")
    name, _, version = reference.partition("@")
    return name, int(version) if version else None


def no_such_model(name: str) -> NotFound:
    return NotFound(f"There is no model named {name!r}. Train one, or list the models.")


class Registry:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.default = default_model(settings)
        self.photo_default = settings.default_model or PHOTO_MODEL
        self.pretrained = find_pretrained(settings.models_dir)
        self._store = store
        for name in self._stored_among(YIELDING):
            del self.pretrained[name]
        self._known: dict[str, tuple[float, Row]] = {}
        self._loading = threading.Lock()
        self._loaded: OrderedDict[str, Model] = OrderedDict()
        self._capacity = settings.max_loaded_models

    def get(self, reference: str, *, fresh: bool = False) -> Served:
        """Without `fresh`, a change that another process made within the last second may go unseen."""
        name, version = split_reference(reference)
        if name in self.pretrained:
            return self._pretrained(name, version).served
        row = self._recall(reference, name, version, fresh)
        try:
            return Served(name, row.version, self._load(name, row), row.sha256)
        except Conflict:
            if fresh:
                raise
            return self.get(reference, fresh=True)  # it may have been deleted, and not damaged

    def at_hand(self, reference: str) -> Served | None:
        """What `get` would return, if it needs no query and no file."""
        if pretrained := self.pretrained.get(reference):
            return vars(pretrained).get("served")
        expiry, row = self._known.get(reference, (0, None))
        if row is None or time.monotonic() >= expiry or (model := self._recently_used(row.file)) is None:
            return None
        return Served(reference.partition("@")[0], row.version, model, row.sha256)

    def file(self, reference: str) -> tuple[int, bytes]:
        """A version's number and its file."""
        name, version = split_reference(reference)
        if name in self.pretrained:
            return 1, self._pretrained(name, version).path.read_bytes()
        row = self._find(name, version)
        return row.version, self._read(name, row)

    def forget(self) -> None:
        """Look every name up again."""
        self._known = {}

    def load_pretrained(self) -> None:
        """A file that cannot be used harms no other: it is logged, and so is refused when asked for."""
        for name, each in self.pretrained.items():
            try:
                model = each.served.model
                if name == self.default:
                    with weights.without_waiting(), suppress(Downloading):
                        warm_up(model)
            except (Conflict, Unavailable) as error:
                log.error("%s", error)
        for name in self._stored_among(self.pretrained):
            log.warning("%s hides your model %r. Rename the file.", self.pretrained[name].path, name)

    def _stored_among(self, names: Iterable[str]) -> list[str]:
        with self._store.reading() as connection:
            return list(connection.scalars(sa.select(models.c.name).where(models.c.name.in_(names))))

    def _pretrained(self, name: str, version: int | None) -> Pretrained:
        if version not in (None, 1):
            raise NotFound(f"The pretrained model {name!r} has only version 1.")
        return self.pretrained[name]

    def _recall(self, reference: str, name: str, version: int | None, fresh: bool) -> Row:
        known = self._known  # `forget` replaces the table, and so drops an answer that comes late
        expiry, row = known.get(reference, (0, None))
        if row is not None and not fresh:
            if time.monotonic() < expiry:
                return row
            # Other requests keep the old answer while this one asks, and for a while if nobody answers.
            known[reference] = time.monotonic() + OUTAGE_SECONDS, row
        try:
            row = self._find(name, version)
        except NotFound:
            known.pop(reference, None)
            raise
        except Unavailable:
            if row is None or fresh:
                raise
            log.warning("the database does not answer, so %s is served as it was", reference)
            return row
        known[reference] = time.monotonic() + FRESH_SECONDS, row
        return row

    def _find(self, name: str, version: int | None) -> Row:
        wanted = sa.and_(versions.c.model == models.c.id, versions.c.version == (version or models.c.serving))
        query = sa.select(versions.c.version, versions.c.file, versions.c.sha256)
        with self._store.reading() as connection:
            joined = query.select_from(models.outerjoin(versions, wanted))
            row = connection.execute(joined.where(models.c.name == name)).first()
        if row is None:
            raise no_such_model(name)
        if row.file is None:
            missing = f"version {version}. Look its versions up" if version else "version yet. Train it first"
            raise NotFound(f"The model {name!r} has no {missing}.")
        return row

    def _load(self, name: str, row: Row) -> Model:
        if (model := self._recently_used(row.file)) is None:
            with self._loading:  # a burst of requests for a new version loads it once
                if (model := self._loaded.get(row.file)) is None:
                    model = self._loaded[row.file] = model_file.load(self._read(name, row))
                    if len(self._loaded) > self._capacity:
                        self._loaded.popitem(last=False)
        return model

    def _recently_used(self, file: str) -> Model | None:
        with suppress(KeyError):
            self._loaded.move_to_end(file)
        return self._loaded.get(file)

    def _read(self, name: str, row: Row) -> bytes:
        with suppress(Missing):
            data = self._store.files.get(row.file)
            if hashlib.sha256(data).hexdigest() == row.sha256:
                return data
        raise Conflict(
            f"The stored file of {name}@{row.version} is damaged or gone. "
            "Serve another version, train again, or restore a backup."
        )
