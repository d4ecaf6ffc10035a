"""How long work tells its caller how far it has come."""

import logging
import time
from collections.abc import Callable

LOG_SECONDS = 5

Progress = Callable[[float, str], None]
"""Takes the fraction done, 0 to 1, and the stage's name. It may raise, to cancel the work.

Call it from the thread that it was handed to, about once a second or more often."""


def silent(fraction: float, stage: str) -> None:
    """Progress that nobody watches."""


def span(progress: Progress, start: float, end: float) -> Progress:
    """Progress for one part of the work, which fills `start` to `end` of the whole."""
    return lambda fraction, stage: progress(start + fraction * (end - start), stage)


def or_logged(progress: Progress) -> Progress:
    """For a wait that the caller may not expect: if nobody watches it, it is logged every few seconds."""
    due = 0.0

    def logged(fraction: float, stage: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + LOG_SECONDS
            logging.getLogger("foveate").warning("%s: %.0f%%", stage, 100 * fraction)

    return logged if progress is silent else progress
