"""The memory of a process: sparing the collector at its start, and handing back what it frees later."""

import ctypes
import gc
import mmap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

WORTHWHILE_BYTES = 100 * 2**20


@contextmanager
def starting_up() -> Iterator[None]:
    """What the block makes lasts as long as the process. Collecting it would take a tenth of the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class Trimmer:
    """glibc keeps freed memory, so one burst would look like a leak. Without glibc, this does nothing."""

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
