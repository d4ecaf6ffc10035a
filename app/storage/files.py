"""Files under random keys, in a folder. A key is written once and never changes.

No name from a user or a zip ever becomes a key, and so none becomes a path.
"""

import errno
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from foveate.core.errors import NotFound, Unavailable

Content = bytes | Path


class DiskFull(Unavailable):
    def __str__(self) -> str:
        return "The disk is full. Delete a model or collection, or give the server more space."


class Unreachable(Unavailable):
    """The database or the bucket does not answer. That usually passes, so a job tries again."""


class Missing(NotFound):
    def __str__(self) -> str:
        return "A stored file is gone. If it was not deleted just now, restore it from a backup."


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull from error
        raise


def require_space(folder: Path, needed: int) -> None:
    if shutil.disk_usage(folder).free < needed:
        raise DiskFull


class Files(Protocol):
    def put(self, key: str, content: Content) -> None:
        """Store a file durably. A `Path` is left in place, and must not be written to afterwards."""

    def get(self, key: str) -> bytes: ...

    def path(self, key: str, scratch: Path) -> Path:
        """The file on this machine, downloaded into `scratch` if need be."""

    def hold(self, key: str, scratch: Path) -> Path:
        """The file in `scratch`, where it stays although the key is deleted."""

    def delete(self, keys: Sequence[str]) -> None:
        """Keys that are gone already are no error."""


class Folder:
    """`reserve` bytes are left free, because SQLite needs room even to record a deletion."""

    def __init__(self, root: Path, reserve: int) -> None:
        self._root, self._reserve = root, reserve

    def put(self, key: str, content: Content) -> None:
        path = self._place(key)
        with disk_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            require_space(self._root, self._reserve + (len(content) if isinstance(content, bytes) else 0))
            if isinstance(content, Path):
                _link_or_copy(content, path)
            with path.open("wb" if isinstance(content, bytes) else "ab") as file:
                file.write(content if isinstance(content, bytes) else b"")
                file.flush()
                os.fsync(file.fileno())

    def get(self, key: str) -> bytes:
        try:
            return self._place(key).read_bytes()
        except FileNotFoundError:
            raise Missing from None

    def path(self, key: str, scratch: Path) -> Path:
        if not (path := self._place(key)).exists():
            raise Missing
        return path

    def hold(self, key: str, scratch: Path) -> Path:
        scratch.mkdir(parents=True, exist_ok=True)
        try:
            with disk_errors():
                _link_or_copy(self._place(key), held := scratch / key.replace("/", "-"))
        except FileNotFoundError:
            raise Missing from None
        return held

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._place(key).unlink(missing_ok=True)

    def _place(self, key: str) -> Path:
        kind, _, name = key.partition("/")
        return self._root / f"{kind}/{name[:1]}/{name}"


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except FileExistsError:
        pass  # a key's content never changes
    except OSError:  # another disk, or a file system without hard links
        shutil.copyfile(source, target)
