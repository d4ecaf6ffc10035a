"""The options that several commands share, and the place where a command's work is done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from foveate.app.memory import starting_up
from foveate.core.progress import Progress, silent

if TYPE_CHECKING:
    from foveate.app.cli.local import Local
    from foveate.app.client import Client

SOME_FILES_FAILED = 3  # 1 is an error, and 2 a wrong use of the command


class Format(StrEnum):
    json = "json"
    csv = "csv"


Url = Annotated[
    str | None,
    Option(
        "--url",
        metavar="URL",
        help="Work on this server, with the key in FOVEATE_API_KEY or FOVEATE_READ_KEY.",
    ),
]
ModelOption = Annotated[
    str | None,
    Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="NAME, NAME@VERSION or, without --url, a model file. `common` knows everyday things; "
        "the default, `demo`, only emoji.",
    ),
]
FormatOption = Annotated[Format, Option("--format", help="A line of JSON for each result, or CSV.")]
Images = Annotated[list[Path], Argument(help="Images and folders of them; - reads one from standard input.")]


@contextmanager
def backend(url: str | None, progress: Progress = silent) -> Iterator[Client | Local]:
    """`progress` shows any download of weights."""
    if url is None:
        with starting_up():
            from foveate.app.cli.local import Local
        yield Local(progress)
    else:
        from foveate.app.client import Client

        key = os.environ.get("FOVEATE_API_KEY") or os.environ.get("FOVEATE_READ_KEY")
        with Client(url, key, progress=progress) as client:
            yield client
