"""HEIC images, which a helper process decodes.

libheif has had memory faults that a crafted file can reach, and pillow-heif's wheel links it with x265, which
is under the GPL. So neither is loaded into this process, and a crash or a hang costs only the one image.
"""

import json
import os
import queue
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from PIL import Image, ImageFile

from foveate.core.errors import Unavailable
from foveate.core.imaging.cicp import CodePoints
from foveate.core.imaging.heif_helper import receive, send

BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")
HELPER = Path(__file__).with_name("heif_helper.py")
INHERITED = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "HOME", "APPDATA", "SYSTEMROOT")  # and so no key

_idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()


def accepts(prefix: bytes) -> bool:
    return prefix[4:8] == b"ftyp" and prefix[8:12] in BRANDS


class HeifImageFile(ImageFile.ImageFile):
    """The primary image, upright. As with any of Pillow's files, opening it decodes no pixel."""

    format = "HEIF"

    def _open(self) -> None:
        assert self.fp
        self._file = self.fp.read()
        header, profile, _ = _ask(b"header", self._file)
        about = json.loads(header)
        self._size, self._mode = tuple(about["size"]), about["mode"]
        self.custom_mimetype = about["media_type"]
        self.info["icc_profile"] = profile
        self.info["cicp"] = CodePoints(*about["cicp"]) if "cicp" in about else None

    def load(self) -> Any:
        if file := self._file:
            self.im = Image.frombytes(self.mode, self.size, _ask(b"pixels", file)[2]).im
            self._file = b""
        return super().load()


def _ask(what: bytes, file: bytes) -> list[bytes]:
    """A helper's reply. Each serves one thread at a time, and is kept only while it meets no fault."""
    helper = _take()
    assert helper.stdin
    assert helper.stdout
    try:
        send(helper.stdin, what, file)
        reply = [receive(helper.stdout) for _ in range(3)]
    except BaseException:
        helper.kill()
        helper.communicate()
        raise
    _idle.put(helper)
    return reply


def _take() -> subprocess.Popen[bytes]:
    with suppress(queue.Empty):
        while (helper := _idle.get_nowait()).poll() is not None:  # it died, or is a forked parent's
            pass
        return helper
    environment = {name: os.environ[name] for name in INHERITED if name in os.environ}
    try:
        helper = subprocess.Popen(
            [sys.executable, "-P", str(HELPER)], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment
        )
        assert helper.stdout
        receive(helper.stdout)
    except (OSError, EOFError) as error:
        raise Unavailable("The HEIC decoder does not start. Check that pillow-heif is installed.") from error
    return helper
