"""The image files that a command's arguments stand for, and going through them past the bad ones."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import typer

from foveate.app import batches
from foveate.app.cli import output
from foveate.app.cli.options import SOME_FILES_FAILED
from foveate.core.datasets.archive import is_junk
from foveate.core.errors import InvalidInput
from foveate.core.imaging import images
from foveate.core.progress import Progress

STANDARD_INPUT = Path("-")


def expand(paths: Sequence[Path], leave_out: Path | None = None) -> list[Path]:
    """Each folder gives its images at any depth, in order. Any other argument is taken for an image."""
    found: list[Path] = []
    for path in paths:
        found += _images_in(path, leave_out and leave_out.resolve()) if path.is_dir() else [path]
    if not found:
        raise InvalidInput(f"There are no images in {', '.join(map(str, paths))}.")
    return list(dict.fromkeys(found))


def source(file: Path) -> Path | bytes:
    return sys.stdin.buffer.read() if file == STANDARD_INPUT else file


def name(file: Path) -> str:
    """A name that JSON and CSV can hold, whatever bytes the file system has."""
    return os.fsencode(file).decode(errors="replace")


def each[T](
    files: Sequence[Path],
    work: Callable[[list[Path]], list[T | InvalidInput]],
    batch: int,
    progress: Progress,
    stage: str,
) -> Iterator[tuple[Path, T | InvalidInput]]:
    """Work on batches in parallel, with the outcomes in order. Ends by exiting if any file failed."""
    failed, outcomes = 0, batches.in_parallel(work, files, batch)
    for done, (file, outcome) in enumerate(zip(files, outcomes, strict=True), 1):
        progress(done / len(files), stage)
        if isinstance(outcome, InvalidInput):
            failed += 1
            output.tell(f"{name(file)}: {outcome}")
        yield file, outcome
    if failed:
        output.tell(f"{failed} of {len(files)} files failed.")
        raise typer.Exit(1 if failed == len(files) else SOME_FILES_FAILED)


def _images_in(root: Path, leave_out: Path | None) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = sorted(
            s for s in subfolders if not is_junk(s) and Path(folder, s).resolve() != leave_out
        )
        paths = (Path(folder, file) for file in sorted(files) if not is_junk(file))
        yield from (path for path in paths if path.suffix.lower() in images.SUFFIXES)
