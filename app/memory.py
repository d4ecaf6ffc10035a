"""Handing freed memory back to the system. glibc would keep it, so one burst would look like a leak."""

import ctypes
import mmap
from contextlib import suppress
from pathlib import Path

WORTHWHILE_BYTES = 100 * 2**20


class Trimmer:
    """Does nothing on a system without glibc."""

    def __init__(self) -> None:
        self._lean = _resident_bytes()

    def trim_if_grown(self) -> None:
        """Not every time, because the next piece of work has to fault each page in again."""
        if _resident_bytes() > self._lean + WORTHWHILE_BYTES:
            with suppress(OSError, AttributeError):
                ctypes.CDLL("libc.so.6").malloc_trim(0)
            self._lean = _resident_bytes()
        else:
            self._lean = min(self._lean, _resident_bytes())


def _resident_bytes() -> int:
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    return 0
