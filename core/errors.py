"""One tree of errors. Each message names the cause and what to do about it."""

from collections.abc import Iterable, Mapping
from typing import Any


class FoveateError(Exception):
    """Anything that Foveate refuses or cannot do, with a message that is safe to show."""


class InvalidInput(FoveateError):
    """The input is damaged, ambiguous or makes no sense."""


class UnsupportedFormat(InvalidInput):
    """The input is of a kind that Foveate does not read."""


class TooLarge(InvalidInput):
    """The input is past a stated limit."""


class NotFound(FoveateError):
    """No model, job, example or collection has that name."""


class Conflict(FoveateError):
    """The request is sound, but the present state forbids it."""


class Unavailable(FoveateError):
    """Something that the work needs is missing for now: a free core, disk space or weights."""


class Downloading(Unavailable):
    """Weights that the work needs are on their way. `received` and `size` are in bytes."""

    def __init__(self, weights: str, received: int, size: int) -> None:
        super().__init__(weights, received, size)
        self.weights, self.received, self.size = weights, received, size
        self.fraction, self.stage = received / size, f"downloading {weights} ({size / 1e6:.0f} MB)"

    def __str__(self) -> str:
        return (
            f"The weights of {self.weights} are being downloaded, which happens once: "
            f"{self.received / 1e6:.0f} of {self.size / 1e6:.0f} MB so far. Try again in a moment."
        )


def as_sentence(problem: Mapping[str, Any], place: Iterable[object] | None = None) -> str:
    """One of pydantic's errors as `place: message.`, short and without the value that caused it."""
    where = ".".join(str(part)[:40] for part in (problem["loc"] if place is None else place))[:160]
    return f"{where}{': ' * bool(where)}{problem['msg'].removeprefix('Value error, ')[:300]}."
