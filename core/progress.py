"""How long work tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the share done, 0 to 1, and the stage's name. It may raise, to cancel the work.

Call it from the thread that it was handed to, about once a second or more often."""


def silent(share: float, stage: str) -> None:
    """Progress that nobody watches."""


def span(progress: Progress, start: float, end: float) -> Progress:
    """Progress for one part of the work, which fills `start` to `end` of the whole."""
    return lambda share, stage: progress(start + share * (end - start), stage)
