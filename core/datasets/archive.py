"""A zip file or a folder as a list of clean names. No name is ever used as a path."""

import io
import os
import stat
import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Self

from foveate.core.errors import InvalidInput, TooLarge, UnsupportedFormat
from foveate.core.imaging import images

JUNK = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}
UTF8_FLAG, ENCRYPTED_FLAG = 0x800, 0x1
ENTRY_MARK, LONG_ENTRY_BYTES = b"PK\1\2", 1024
# Not bzip2 or LZMA, which zipfile inflates without a bound.
METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
ZIP_AGAIN = "Zip the folder again, for example with `python -m zipfile -c dataset.zip FOLDER`."
LEGACY_NAMES = (
    "Some names are not UTF-8, but in a legacy code page that cannot be told from their bytes. "
    "Unzip the files where their names look right, and zip them with UTF-8 names: "
    "`python -m zipfile -c dataset.zip FOLDER`."
)
UNICODE_PATH = 0x7075  # the extra field in which Info-ZIP, WinRAR and 7-Zip keep a name in UTF-8
ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
    OSError,
    ValueError,
    OverflowError,
)


@dataclass(frozen=True)
class Limits:
    image_bytes: int = 64 * 2**20
    image_pixels: int = images.MAX_PIXELS
    inflated_bytes: int = 16 * 2**30
    entries: int = 200_000
    label_file_bytes: int = 512 * 2**20  # COCO's own training labels have 450 MB


@dataclass(frozen=True)
class Skipped:
    """A file, or one box in it, that was left out or repaired."""

    file: str
    reason: str

    def __post_init__(self) -> None:
        # A reason may quote JSON, whose escapes can spell text that no reply could encode.
        object.__setattr__(self, "reason", self.reason.encode(errors="replace").decode())


class Archive:
    """`names` are sorted, with forward slashes and composed accents, and without hidden or system files.

    `skipped` lists entries that have no name of their own: links, and repeats of a name.
    `garbled` holds the names of files and folders that are not UTF-8.
    """

    def __init__(self, path: Path, limits: Limits = Limits()) -> None:
        self.limits = limits
        self.skipped: list[Skipped] = []
        self.garbled: set[str] = set()
        self._entries: dict[str, zipfile.ZipInfo | Path] = {}
        with ExitStack() as opened:
            self._zip = None if path.is_dir() else opened.enter_context(_open_zip(path, limits))
            for name, entry in _zip_entries(self._zip, limits) if self._zip else _folder_entries(path):
                self._add(name, entry)
            self._opened = opened.pop_all()
        self.names = sorted(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    @cached_property
    def images(self) -> list[str]:
        return self.ending(*images.SUFFIXES)

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if name.lower().endswith(suffixes)]

    def read(self, name: str) -> bytes:
        """One file, if it is within its limit. Any number of threads may read at once."""
        entry = self._entries[name]
        is_image = PurePosixPath(name).suffix.lower() in images.SUFFIXES
        limit = self.limits.image_bytes if is_image else self.limits.label_file_bytes
        try:
            size = entry.stat().st_size if isinstance(entry, Path) else entry.file_size
            require_within(size, limit)
            if isinstance(entry, Path):
                return entry.read_bytes()
            assert self._zip
            with self._zip.open(entry) as file:
                return file.read(size)  # without a size, it would inflate all that a lying header hides
        except ZIP_ERRORS as error:
            if isinstance(entry, Path) and isinstance(error, OSError):
                raise InvalidInput(f"The file cannot be read: {error.strerror}.") from error
            raise InvalidInput(f"The file is damaged inside the zip. {ZIP_AGAIN}") from error

    def _add(self, raw_name: str, entry: zipfile.ZipInfo | Path) -> None:
        raw_parts = path_parts(raw_name)
        parts = list(map(_readable, raw_parts))
        if not parts or any(map(is_junk, parts)):
            return
        self.garbled.update(part for part, raw in zip(parts, raw_parts, strict=True) if part != raw)
        name = "/".join(parts)
        if isinstance(entry, zipfile.ZipInfo) and stat.S_ISLNK(entry.external_attr >> 16):
            self.skipped.append(Skipped(name, "It is a link. Zip the file that it points to."))
        elif self._entries.setdefault(name, entry) is not entry:
            self.skipped.append(Skipped(name, "An earlier file has the same name."))


def require_within(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The file is larger than the limit of {limit / 2**20:g} MB.")


def is_junk(name: str) -> bool:
    """Whether a file or folder is hidden, or was put there by the operating system."""
    return name.startswith(".") or name.lower() in JUNK


def path_parts(name: str) -> list[str]:
    """The folders and file of a name from any system, without a root or steps upwards."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")]


class _CountedFile(io.BufferedReader):
    """Counts a zip's entries as `zipfile` reads their list: parsing millions would take gigabytes."""

    most_entries: int | None = None

    def read(self, size: int | None = -1, /) -> bytes:
        if self.most_entries is None:
            return super().read(size)
        if (size or 0) <= max(self.most_entries * LONG_ENTRY_BYTES, 2**20):
            data = super().read(size)
            if not data.startswith(ENTRY_MARK) or data.count(ENTRY_MARK) <= self.most_entries:
                return data
        raise TooLarge(f"The zip has more than the limit of {self.most_entries:,} entries. Split it.")


@contextmanager
def _open_zip(path: Path, limits: Limits) -> Iterator[zipfile.ZipFile]:
    if not path.exists():
        raise InvalidInput(f"There is no file or folder {str(path)!r}.")
    with _CountedFile(io.FileIO(path)) as file:
        is_zip, file.most_entries = file.read(2) == b"PK", limits.entries
        try:
            archive = zipfile.ZipFile(file)
        except ZIP_ERRORS as error:
            if is_zip:
                raise InvalidInput(f"The zip is damaged or cut off. {ZIP_AGAIN}") from error
            raise UnsupportedFormat(
                f"This is not a zip file; tar, rar and 7z are not read. {ZIP_AGAIN}"
            ) from error
        file.most_entries = None
        with archive:
            yield archive


def _zip_entries(archive: zipfile.ZipFile, limits: Limits) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    entries = archive.infolist()
    if sum(entry.file_size for entry in entries) > limits.inflated_bytes:
        raise TooLarge(f"The zip inflates past the limit of {limits.inflated_bytes / 2**20:,g} MB. Split it.")
    for entry in entries:
        if entry.flag_bits & ENCRYPTED_FLAG:
            raise UnsupportedFormat(f"The zip has a password. {ZIP_AGAIN}")
        if entry.compress_type not in METHODS:
            raise UnsupportedFormat(
                f"The zip is compressed with Deflate64 or another rare method. {ZIP_AGAIN}"
            )
        if not (name := _zip_name(entry)).endswith(("/", "\\")):
            yield name, entry


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """Bytes that are not UTF-8 become lone surrogates, as in `os.fsdecode`."""
    if entry.flag_bits & UTF8_FLAG or entry.filename != entry.orig_filename.replace(os.sep, "/"):
        return entry.filename
    raw, extra = entry.filename.encode("cp437"), entry.extra  # macOS writes UTF-8 without saying so
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        if kind == UNICODE_PATH and extra[5:9] == zlib.crc32(raw).to_bytes(4, "little"):
            raw = extra[9 : 4 + length]
        extra = extra[4 + length :]
    return raw.decode(errors="surrogateescape")


def _readable(part: str) -> str:
    """A name that is not UTF-8 as code page 437, which keeps any two such names apart."""
    if not any("\udc80" <= letter <= "\udcff" for letter in ("" if part.isascii() else part)):
        return part
    return part.encode(errors="surrogateescape").decode("cp437")


def _folder_entries(root: Path) -> Iterator[tuple[str, Path]]:
    """Names begin with the folder's own, as in a zip of it: it may be the only class. Links are followed."""
    top, seen = root.resolve().name, set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        here = Path(folder)
        circular = (real := here.resolve()) in seen
        seen.add(real)
        subfolders[:] = [] if circular else sorted(name for name in subfolders if not name.startswith("."))
        for file in () if circular else sorted(files):
            name = f"{top.lstrip('.')}/{(here / file).relative_to(root).as_posix()}"
            yield os.fsencode(name).decode(errors="surrogateescape"), here / file
