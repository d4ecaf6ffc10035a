"""Downloading one file from the model hub, with progress and a quick failure."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

ANSWER_SECONDS = 10
REPORT_SECONDS = 0.5


class Failed(Exception):
    """Its message is the cause, as a clause."""


def download(
    repository: str,
    revision: str,
    file: str,
    folder: Path | None,
    report: Callable[[int], None],
    *,
    again: bool = False,
) -> Path:
    """`report` gets the bytes so far on the caller's thread, so that it can end the wait by raising."""

    class Counter(tqdm):
        def __init__(self, *_: Any, **__: Any) -> None:
            super().__init__(disable=True)  # type: ignore[no-untyped-call]
            self.received = 0
            counters.append(self)

        def update(self, n: float | None = 1) -> None:
            self.received += int(n or 0)

    counters: list[Counter] = []
    outcome: Future[Any] = Future()

    def work() -> None:
        try:
            # Behind a firewall that drops packets, the download itself would try for six minutes.
            with suppress(HfHubHTTPError):
                get_hf_file_metadata(hf_hub_url(repository, file, revision=revision), timeout=ANSWER_SECONDS)
            outcome.set_result(
                hf_hub_download(
                    repository, file, revision=revision, cache_dir=folder, force_download=again,
                    tqdm_class=Counter,
                )
            )  # fmt: skip
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    while not outcome.done():
        # The client may count the same bytes on two bars: as they arrive, and as they are written.
        report(max((counter.received for counter in counters), default=0))
        wait([outcome], REPORT_SECONDS)
    if error := outcome.exception():
        raise Failed(_cause(error)) from error
    return Path(outcome.result())


def _cause(error: BaseException) -> str:
    if (
        isinstance(error, OSError) and error.errno
    ):  # the client's own errors are of this kind too, without one
        return f"their folder cannot be written to ({error.strerror})"
    return f"that needs access to huggingface.co and *.hf.co ({type(error).__name__})"
