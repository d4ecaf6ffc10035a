"""Zips on their way from a request to a job."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from foveate.app.settings import Settings
from foveate.app.storage.files import disk_errors, require_space
from foveate.app.storage.store import Store
from foveate.core.datasets.archive import Archive, Limits


def archive_limits(settings: Settings) -> Limits:
    return Limits(
        image_bytes=settings.max_image_bytes,
        image_pixels=settings.max_image_pixels,
        inflated_bytes=settings.max_inflated_bytes,
        entries=settings.max_zip_entries,
    )


class Uploads:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store

    @contextmanager
    def spool(self, expected_bytes: int = 0) -> Iterator[Path]:
        """A path for a large file, or a folder of them, on the data's disk. It is gone after the block."""
        require_space(self._store.cache.root, self._settings.min_free_bytes + expected_bytes)
        with disk_errors(), self._store.cache.spool() as path:
            yield path

    @contextmanager
    def keeping(self, spooled: Path | None) -> Iterator[tuple[sa.Connection, str | None]]:
        """Move a spooled zip into the store, and open the transaction that hands its key to a job.

        What is no zip, or is past a limit, is refused here and now.
        """
        if spooled:
            Archive(spooled, archive_limits(self._settings)).close()
        with self._store.adding("uploads", [lambda: spooled] if spooled else []) as (connection, keys):
            yield connection, keys[0] if keys else None

    def open(self, job_id: str, key: str) -> Archive:
        path = self._store.files.path(key, self._store.cache.folder(job_id))
        return Archive(path, archive_limits(self._settings))
