"""Fetches the Fluent emoji (MIT, © Microsoft) from npm, and sorts them into a folder per class."""

import base64
import hashlib
import io
import re
import shutil
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from PIL import Image

from benchmarks.shipped import classes

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache"
PACKAGE = "@lobehub/fluent-emoji-3d@1.1.0"
SHA512 = "Wlq2lVStTnr8BDpIJ0pEnTKO4LuDxxqTEhTvRtD1DLRF0me7ogeRQjKoehDHXuVJ2Qaecgl5wRBv60lUAG3h7g=="
SKIN_TONE = re.compile("1f3f[b-f]")
VISIBLE = 16  # the least alpha that counts as part of an object


def class_folders() -> Path:
    """A folder for each of the ten classes of `demo`, with all of its objects as transparent PNG files."""
    folder = CACHE / f"classes-{hashlib.sha256(repr(classes.DEMO).encode()).hexdigest()[:8]}"
    if not folder.exists():
        files = {
            f"{label}/{c}.png": png(cutout(c)) for label, codes in classes.DEMO.items() for c in codes.split()
        }
        draft = Path(tempfile.mkdtemp(dir=CACHE))
        write(draft, files)
        draft.rename(folder)
    return folder


def pretraining_codes() -> list[str]:
    """Every emoji that `examples/` does not show, in one skin tone, to train class-agnostic parts on."""
    shown = {code.partition("-")[0] for code in classes.UNSEEN}.union(
        *map(str.split, classes.TUTORIAL.values())
    )
    return sorted(
        code for code in emoji() if shown.isdisjoint(code.split("-")) and not SKIN_TONE.search(code)
    )


def cutout(code: str, side: int | None = None) -> Image.Image:
    """One emoji, trimmed to its outline; with `side`, at that length along its longer side."""
    image = Image.open(io.BytesIO(emoji()[code])).convert("RGBA")
    image = image.crop(outline_box(image))
    scale = (side or max(image.size)) / max(image.size)
    return image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.LANCZOS)


def outline_box(image: Image.Image) -> tuple[int, int, int, int]:
    box = image.getchannel("A").point(lambda alpha: alpha > VISIBLE).getbbox()
    assert box
    return box


@cache
def emoji() -> dict[str, bytes]:
    """Every picture of the package, as a 256² WebP file, by its code points."""
    with tarfile.open(_download()) as package:
        files = (
            (member.name, package.extractfile(member)) for member in package if member.name.endswith(".webp")
        )
        return {Path(name).stem.replace("-fe0f", ""): file.read() for name, file in files if file}


def png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def write(folder: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _download() -> Path:
    path = CACHE / "fluent-emoji-3d.tgz"
    if not path.exists():
        if not (npm := shutil.which("npm")):
            raise SystemExit(
                f"The pictures come from the npm package {PACKAGE}. Install npm, then try again."
            )
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            subprocess.run(
                [npm, "pack", "--ignore-scripts", "--loglevel=error", PACKAGE], cwd=scratch, check=True
            )
            next(Path(scratch).glob("*.tgz")).rename(path)
    if hashlib.sha512(path.read_bytes()).digest() != base64.b64decode(SHA512):
        raise SystemExit(f"{path} is not {PACKAGE}. Delete it, then try again.")
    return path
