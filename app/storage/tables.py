"""The catalogue as it is now. A change here needs a migration beside the others.

A model or collection has an `id` apart from its name, so that work on a deleted one can never
land in a new one of the same name. Times are Unix seconds. Columns named `file` hold keys of files.
"""

import uuid
from typing import Any

import numpy as np
import sqlalchemy as sa
from pgvector.sqlalchemy import VECTOR

from foveate.core.arrays import Floats

# SQLite numbers rows by itself only for this exact type.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Row = sa.Row[*tuple[Any, ...]]

TOMBSTONE = "~"  # begins the name of a model or collection that is being deleted, and no real name


def new_id() -> str:
    return uuid.uuid4().hex


def is_live(table: sa.Table) -> sa.ColumnElement[bool]:
    """Leaves out the models or collections that are being deleted."""
    return ~table.c.name.startswith(TOMBSTONE)


class Embedding(sa.TypeDecorator[Floats]):
    """A float32 vector: pgvector's type on PostgreSQL, and raw bytes on SQLite."""

    impl = sa.LargeBinary
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> sa.types.TypeEngine[Any]:
        return dialect.type_descriptor(VECTOR() if dialect.name == "postgresql" else sa.LargeBinary())

    def process_bind_param(self, value: Floats | None, dialect: sa.Dialect) -> object:
        return value if dialect.name == "postgresql" else np.asarray(value, "<f4").tobytes()

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Floats:
        return np.asarray(value, np.float32) if dialect.name == "postgresql" else np.frombuffer(value, "<f4")


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _parent(name: str, column: str, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, sa.ForeignKey(column, ondelete="CASCADE"), nullable=False, **options)


catalogue = sa.MetaData()

installation = sa.Table("installation", catalogue, _required("secret", sa.Text, primary_key=True))

models = sa.Table(
    "models",
    catalogue,
    _required("id", sa.Text, primary_key=True),
    _required("name", sa.Text, unique=True),
    sa.Column("serving", sa.Integer),
    _required("last_version", sa.Integer),
)

versions = sa.Table(
    "versions",
    catalogue,
    _parent("model", "models.id", primary_key=True),
    _required("version", sa.Integer, primary_key=True),
    _required("file", sa.Text),
    _required("sha256", sa.Text),
    _required("info", sa.JSON),
)

examples = sa.Table(
    "examples",
    catalogue,
    _parent("model", "models.id", primary_key=True),
    _required("id", sa.Text, primary_key=True),
    _required("position", sa.BigInteger),
    _required("file", sa.Text),
    _required("labels", sa.JSON),
    _required("record", sa.JSON),
)

collections = sa.Table(
    "collections",
    catalogue,
    _required("id", sa.Text, primary_key=True),
    _required("name", sa.Text, unique=True),
    _required("descriptor", sa.Text),
    _required("encoder", sa.Text),
    _required("dimensions", sa.Integer),
    sa.Column("model", sa.Text),
    _required("created_at", sa.Double),
)

# A replaced image gets a new, higher number, so a cache of vectors only ever has to append.
images = sa.Table(
    "images",
    catalogue,
    _required("number", Serial, primary_key=True),
    _parent("collection", "collections.id"),
    _required("id", sa.Text),
    _required("width", sa.Integer),
    _required("height", sa.Integer),
    _required("file", sa.Text),
    _required("thumbnail", sa.Text),
    _required("metadata", sa.JSON),
    _required("windows", sa.JSON),
    _required("detections", sa.JSON),
    _required("detected_by", sa.Text),
    sa.UniqueConstraint("collection", "id"),
    sa.Index("images_in_order", "collection", "number"),
    sqlite_autoincrement=True,
)

# `part` indexes the image's `windows`; part 0 is the whole image.
vectors = sa.Table(
    "vectors",
    catalogue,
    _parent("image", "images.number", primary_key=True),
    _required("part", sa.Integer, primary_key=True),
    _required("collection", sa.Text),
    _required("embedding", Embedding),
)

tags = sa.Table(
    "tags",
    catalogue,
    _required("tag", sa.Text, primary_key=True),
    _parent("image", "images.number", primary_key=True, index=True),
)

# Jobs of one `owner`, the id of a model or collection, run one after another in the order of `number`.
jobs = sa.Table(
    "jobs",
    catalogue,
    _required("number", Serial, primary_key=True),
    _required("id", sa.Text, unique=True),
    _required("kind", sa.Text),
    _required("owner", sa.Text),
    _required("target", sa.Text),
    _required("options", sa.JSON),
    sa.Column("file", sa.Text),
    _required("state", sa.Text, index=True),
    _required("progress", sa.Double),
    _required("stage", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("result", sa.JSON(none_as_null=True)),
    _required("created_at", sa.Double),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
)

# What an indexing job has done of its zip. A row is committed with its images, so none is done twice.
batches = sa.Table(
    "batches",
    catalogue,
    _parent("job", "jobs.id", primary_key=True),
    _required("start", sa.Integer, primary_key=True),
    _required("imported", sa.JSON),
)

# `beats` is the database's clock at a worker's last heartbeat, or 0 while it starts.
workers = sa.Table(
    "workers", catalogue, _required("id", sa.Text, primary_key=True), _required("beats", sa.BigInteger)
)

# Files that no other row refers to, not yet or no longer. Each is deleted once `due`, and
# can no longer be claimed once that is 0. `owner` is unused.
loose_files = sa.Table(
    "loose_files",
    catalogue,
    _required("file", sa.Text, primary_key=True),
    _required("owner", sa.Text, default=""),
    _required("due", sa.Double, index=True),
)
