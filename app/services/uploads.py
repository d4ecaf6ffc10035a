"""Zips on their way from a request to a job."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from foveate.app.settings import Settings
from foveate.app.storage.files import disk_errors, require_space
from foveate.app.storage.store import Store
from foveate.core.datasets.archive import Archive, Limits

SPOOL_PREFIX = "spool-"
LOCKING_SECONDS = 60  # far more than it takes from making a folder to locking it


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
        require_space(self._store.cache_dir, self._settings.min_free_bytes + expected_bytes)
        with (
            disk_errors(),
            tempfile.TemporaryDirectory(prefix=SPOOL_PREFIX, dir=self._store.cache_dir) as folder,
            FileLock(Path(folder, "lock")),
        ):
            yield Path(folder, "spool")

    def clear_abandoned(self) -> None:
        """Delete the spools of processes that were killed, whose locks died with them."""
        for folder in self._store.cache_dir.glob(f"{SPOOL_PREFIX}*"):
            with suppress(OSError):  # in use, or gone meanwhile
                if (folder / "spool").exists() or folder.stat().st_mtime < time.time() - LOCKING_SECONDS:
                    with FileLock(folder / "lock", blocking=False):
                        shutil.rmtree(folder)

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
        return Archive(self._store.files.path(key, self._store.cache(job_id)), archive_limits(self._settings))
