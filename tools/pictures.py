"""Fetches the Fluent emoji (MIT, © Microsoft) from npm, and sorts them into a folder per class."""

import hashlib
import io
import re
import tempfile
from functools import cache
from pathlib import Path

from PIL import Image

from tools import classes, npm
from tools.npm import CACHE

ROOT = Path(__file__).parents[1]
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
    files = npm.files(PACKAGE, SHA512, lambda path: path.endswith(".webp"))
    return {Path(path).stem.replace("-fe0f", ""): data for path, data in files.items()}


def png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def write(folder: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
