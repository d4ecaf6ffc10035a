"""The first catalogue. It repeats tables.py on purpose: that file changes, and this one never does."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SCHEMA = """
CREATE TABLE installation (secret TEXT NOT NULL PRIMARY KEY);
CREATE TABLE models (
    id TEXT NOT NULL PRIMARY KEY, name TEXT NOT NULL UNIQUE, serving INTEGER, last_version INTEGER NOT NULL
);
CREATE TABLE versions (
    model TEXT NOT NULL, version INTEGER NOT NULL, file TEXT NOT NULL, sha256 TEXT NOT NULL,
    info JSON NOT NULL,
    PRIMARY KEY (model, version), FOREIGN KEY (model) REFERENCES models (id) ON DELETE CASCADE
);
CREATE TABLE examples (
    model TEXT NOT NULL, id TEXT NOT NULL, position BIGINT NOT NULL, file TEXT NOT NULL,
    labels JSON NOT NULL, record JSON NOT NULL,
    PRIMARY KEY (model, id), FOREIGN KEY (model) REFERENCES models (id) ON DELETE CASCADE
);
CREATE TABLE collections (
    id TEXT NOT NULL PRIMARY KEY, name TEXT NOT NULL UNIQUE, descriptor TEXT NOT NULL,
    encoder TEXT NOT NULL, dimensions INTEGER NOT NULL, model TEXT, created_at {real} NOT NULL
);
CREATE TABLE images (
    number {serial}, collection TEXT NOT NULL, id TEXT NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, file TEXT NOT NULL, thumbnail TEXT NOT NULL,
    metadata JSON NOT NULL, windows JSON NOT NULL, detections JSON NOT NULL, detected_by TEXT NOT NULL,
    UNIQUE (collection, id), FOREIGN KEY (collection) REFERENCES collections (id) ON DELETE CASCADE
);
CREATE INDEX images_in_order ON images (collection, number);
CREATE TABLE vectors (
    image {number} NOT NULL, part INTEGER NOT NULL, collection TEXT NOT NULL, embedding {vector} NOT NULL,
    PRIMARY KEY (image, part), FOREIGN KEY (image) REFERENCES images (number) ON DELETE CASCADE
);
CREATE TABLE tags (
    tag TEXT NOT NULL, image {number} NOT NULL,
    PRIMARY KEY (tag, image), FOREIGN KEY (image) REFERENCES images (number) ON DELETE CASCADE
);
CREATE INDEX ix_tags_image ON tags (image);
CREATE TABLE jobs (
    number {serial}, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, owner TEXT NOT NULL,
    target TEXT NOT NULL, options JSON NOT NULL, file TEXT, state TEXT NOT NULL,
    progress {real} NOT NULL, stage TEXT NOT NULL, error TEXT, result JSON,
    created_at {real} NOT NULL, started_at {real}, finished_at {real}
);
CREATE INDEX ix_jobs_state ON jobs (state);
CREATE TABLE batches (
    job TEXT NOT NULL, start INTEGER NOT NULL, imported JSON NOT NULL,
    PRIMARY KEY (job, start), FOREIGN KEY (job) REFERENCES jobs (id) ON DELETE CASCADE
);
CREATE TABLE workers (id TEXT NOT NULL PRIMARY KEY, beats BIGINT NOT NULL);
CREATE TABLE loose_files (file TEXT NOT NULL PRIMARY KEY, owner TEXT NOT NULL, due {real} NOT NULL);
CREATE INDEX ix_loose_files_due ON loose_files (due)
"""
TYPES = {
    "sqlite": {
        "serial": "INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT",
        "number": "INTEGER",
        "real": "DOUBLE",
        "vector": "BLOB",
    },
    "postgresql": {
        "serial": "BIGSERIAL PRIMARY KEY",
        "number": "BIGINT",
        "real": "DOUBLE PRECISION",
        "vector": "VECTOR",
    },
}


def upgrade() -> None:
    dialect = op.get_bind().dialect.name
    for statement in SCHEMA.format(**TYPES[dialect]).split(";"):
        op.execute(statement)
    op.execute(sa.text("INSERT INTO installation VALUES (:secret)").bindparams(secret=secrets.token_hex(32)))
