"""Freely licensed cut-outs and photos from Debian 12's packages, which only the localizer learns from."""

import io
import re
import struct
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from foveate.core.arrays import Pixels
from foveate.core.errors import InvalidInput
from foveate.core.imaging import images
from foveate.core.synthesis.sprites import SPRITE_SIDE, VISIBLE, trimmed
from tools import npm, pictures

Shelf = Literal["things", "drawings", "emoji", "photos"]

LOOK_ALIKES = "buttons|icons|cards|signs|smilies|geography|logos|special"  # folders with long series
# For each shelf, its packages and the paths to take from them. models/CREDITS.md names their makers.
PACKAGES: dict[Shelf, dict[str, str]] = {
    "things": {
        "tuxpaint-stamps-default=2022.06.04-1": r"/stamps/(?!symbols).*\.png$",
        "scratch=1.4.0.6~dfsg1-6.1": r"/Costumes/(?!Letters).*\.(png|gif)$",
    },
    "drawings": {
        "openclipart-png=1:0.18+dfsg-19": rf"/png/(?!.*({LOOK_ALIKES}))",
    },
    "photos": {
        "gcompris-qt-data=3.1-2": r"\.rcc$",
        "scratch=1.4.0.6~dfsg1-6.1": r"/Backgrounds/.*\.jpg$",
        "tuxpaint-data=1:0.9.28-sdl2-1": r"/templates/.*\.jpg$",
        "lomiri-wallpapers-16.04=20.04.0-2": r"\.jpg$",
        "mate-backgrounds=1.26.0-1": r"/nature/.*\.jpg$",
    },
}
ARCHIVE = npm.CACHE / "stock" / "stock.zip"
MAX_DRAWN_PIXELS, MIN_CUTOUT_SIDE = 4_000_000, 48
PHOTO_SIDE, MIN_PHOTO_SIDE = 384, 200  # the shorter one
ONE_PIECE = 0.95  # of a cut-out's area must hang together, or it is several objects
QUALITY = 80


@cache
def shelf(name: Shelf) -> list[Pixels]:
    """Photos as RGB, and cut-outs as RGBA whose colours are not multiplied by their alpha."""
    if not ARCHIVE.exists():
        _collect()
    with zipfile.ZipFile(ARCHIVE) as archive:
        return [np.array(Image.open(archive.open(n))) for n in archive.namelist() if n.startswith(name)]


def _collect() -> None:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:

        def add(name: Shelf, files: Iterator[bytes], prepare: Callable[[bytes], Pixels | None]) -> None:
            for file in dict.fromkeys(files):
                try:
                    pixels = prepare(file)
                except InvalidInput:  # not a picture, or a huge one
                    continue
                if pixels is not None:
                    with archive.open(f"{name}/{len(archive.filelist)}.webp", "w") as entry:
                        Image.fromarray(pixels).save(entry, "WEBP", quality=QUALITY, alpha_quality=QUALITY)

        add("emoji", map(pictures.emoji().__getitem__, pictures.pretraining_codes()), _cutout)
        for name, packages in PACKAGES.items():
            for package, paths in packages.items():
                add(name, _files(package, paths), _photo if name == "photos" else _cutout)
    pictures.write(ARCHIVE.parent, {ARCHIVE.name: buffer.getvalue()})


def _files(package: str, paths: str) -> Iterator[bytes]:
    """apt checks the package against Debian's signed index. It is only read, never installed."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
        tar = subprocess.check_output(["dpkg-deb", "--fsys-tarfile", *Path(folder).glob("*.deb")])
    with tarfile.open(fileobj=io.BytesIO(tar)) as contents:
        for member in contents:
            if member.isfile() and re.search(paths, member.name) and (file := contents.extractfile(member)):
                yield from _webp_files(file.read()) if member.name.endswith(".rcc") else [file.read()]


def _webp_files(resources: bytes) -> Iterator[bytes]:
    """Qt's resource files hold them as they are."""
    for found in re.finditer(rb"RIFF(....)WEBP", resources, re.DOTALL):
        yield resources[found.start() : found.start() + 8 + struct.unpack("<I", found[1])[0]]


def _photo(file: bytes) -> Pixels | None:
    picture = images.decode(file, decode_scale=lambda *size: PHOTO_SIDE / min(size))
    if picture.alpha is not None or min(picture.size) < MIN_PHOTO_SIDE:
        return None
    return images.fit(picture.rgb, round(PHOTO_SIDE * max(picture.size) / min(picture.size)))


def _cutout(file: bytes) -> Pixels | None:
    picture = images.decode(
        file, max_pixels=MAX_DRAWN_PIXELS, decode_scale=lambda *size: 2 * SPRITE_SIDE / max(size)
    )
    if picture.alpha is None:
        return None
    rgba = images.fit(trimmed(np.dstack([picture.rgb, picture.alpha])), SPRITE_SIDE)
    visible = (rgba[..., 3] > VISIBLE).view(np.uint8)
    pieces = np.bincount(cv2.connectedComponents(visible)[1].astype(int).ravel(), minlength=2)[1:]
    solid = rgba[..., 3].sum() > 255 * pieces.sum() / 2
    if not solid or pieces.max() < ONE_PIECE * pieces.sum() or max(rgba.shape[:2]) < MIN_CUTOUT_SIDE:
        return None
    return None if visible.all() else np.asarray(cv2.cvtColor(rgba, cv2.COLOR_mRGBA2RGBA), np.uint8)
