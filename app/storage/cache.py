"""This machine's working files, which can all be made again.

The data folder may hold a user's own files, in `cache/` too. So these have a folder of their own, and
even there nothing is deleted but under a name that this module gives.
"""

import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from foveate.app.storage.tables import new_id
from foveate.core.errors import Unavailable

ID = "[0-9a-f]{32}"
SPOOL_PREFIX = "spool-"
WAIT_SECONDS = 0.25
LOCKING_SECONDS = 60  # far more than it takes from making a folder to locking it


def cache_dir(data_dir: Path) -> Path:
    return data_dir / "cache" / "foveate"


class Cache:
    def __init__(self, data_dir: Path) -> None:
        self.root = cache_dir(data_dir)
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Unavailable(
                f"Cannot write to {data_dir}: {error.strerror}. Choose another FOVEATE_DATA_DIR."
            ) from error

    def folder(self, owner: str) -> Path:
        """A place that lasts as long as the model or job with that id."""
        with suppress(OSError):
            (self.root.parent / owner).rename(self.root / owner)  # from where release 0.1.0 kept it
        return self.root / owner

    @contextmanager
    def exclusive(self, owner: str, while_waiting: Callable[[], None]) -> Iterator[Path]:
        """The owner's folder, once no other process works in it. `while_waiting` may raise, to give up."""
        lock = FileLock(self.folder(owner) / "lock", timeout=WAIT_SECONDS)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                while_waiting()
        try:
            yield self.folder(owner)
        finally:
            lock.release()

    def owners(self) -> set[str]:
        """The ids that have a folder."""
        return {folder.name for folder in self._named(ID)}

    def remove(self, owner: str) -> None:
        shutil.rmtree(self.folder(owner), ignore_errors=True)

    @contextmanager
    def spool(self) -> Iterator[Path]:
        """A path for a large file, or a folder of them. It is gone after the block."""
        (folder := self.root / f"{SPOOL_PREFIX}{new_id()}").mkdir(mode=0o700)
        try:
            with FileLock(folder / "lock"):
                yield folder / "spool"
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def remove_abandoned_spools(self) -> None:
        """Delete the spools of processes that were killed, whose locks died with them."""
        for folder in self._named(SPOOL_PREFIX + ID):
            with suppress(OSError):  # in use, or gone meanwhile
                if (folder / "spool").exists() or folder.stat().st_mtime < time.time() - LOCKING_SECONDS:
                    with FileLock(folder / "lock", blocking=False):
                        shutil.rmtree(folder)

    def _named(self, pattern: str) -> list[Path]:
        return [path for path in self.root.iterdir() if re.fullmatch(pattern, path.name)]
