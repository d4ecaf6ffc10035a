"""Pinned npm packages, from which the shipped pictures come."""

import base64
import hashlib
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

CACHE = Path(__file__).parents[1] / ".cache"


def files(package: str, sha512: str, wanted: Callable[[str], bool]) -> dict[str, bytes]:
    """The wanted files of `name@version`, by their paths in it. `sha512` is its integrity, in base 64."""
    path = CACHE / f"{package.rpartition('/')[2]}.tgz"
    if not path.exists():
        _download(package, path)
    if hashlib.sha512(path.read_bytes()).digest() != base64.b64decode(sha512):
        raise SystemExit(f"{path} is not {package}. Delete it, then try again.")
    with tarfile.open(path) as archive:
        opened = ((member.name, archive.extractfile(member)) for member in archive if wanted(member.name))
        return {name: file.read() for name, file in opened if file}


def _download(package: str, path: Path) -> None:
    if not (npm := shutil.which("npm")):
        raise SystemExit(f"The pictures come from the npm package {package}. Install npm, then try again.")
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        subprocess.run(
            [npm, "pack", "--ignore-scripts", "--loglevel=error", package], cwd=scratch, check=True
        )
        next(Path(scratch).glob("*.tgz")).rename(path)
