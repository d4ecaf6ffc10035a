"""Downloading one file from the model hub, in the background, with progress and a quick failure."""

import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.utils.tqdm import tqdm

ANSWER_SECONDS = 10
STALL_SECONDS = 60

# The client reports once for each chunk, and with its own 10 MiB a slow line would look like a dead one.
constants.DOWNLOAD_CHUNK_SIZE = 2**17
# The environment may ask for more than is ever waited here, and than a socket takes.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, STALL_SECONDS)


class Failed(Exception):
    """Its message is the cause, as a clause."""


class Download:
    """Starts when it is made, and goes on whether or not anybody watches. Any thread may poll it."""

    def __init__(self, repository: str, revision: str, file: str, folder: Path | None, again: bool) -> None:
        self.ended_at: float | None = None
        self._blobs = Path(
            folder or constants.HF_HUB_CACHE, repo_folder_name(repo_id=repository, repo_type="model"), "blobs"
        )
        self._bars: list[Any] = []
        self._outcome: Future[Any] = Future()
        self._latest = 0, time.monotonic()  # the bytes at the last poll, and when they last changed
        threading.Thread(
            target=self._run, args=(repository, revision, file, folder, again), daemon=True
        ).start()

    @property
    def received(self) -> int:
        # The client may count the same bytes on two bars: as they arrive, and as they are written.
        return max((bar.received for bar in self._bars), default=0) or self._received_by_others()

    def poll(self, seconds: float) -> Path | None:
        """The file, if it arrives within this time."""
        with suppress(TimeoutError):
            if error := self._outcome.exception(seconds):
                raise Failed(_cause(error)) from error
            return Path(self._outcome.result())
        if (received := self.received) != self._latest[0]:
            self._latest = received, time.monotonic()
        elif time.monotonic() - self._latest[1] > STALL_SECONDS:
            raise Failed(f"the hub has sent nothing for {STALL_SECONDS:g} s")
        return None

    def _received_by_others(self) -> int:
        """While another process downloads the file, this one waits for the client's lock."""
        with suppress(OSError, ValueError):
            return max((s.st_mtime, s.st_size) for s in map(Path.stat, self._blobs.glob("*.incomplete")))[1]
        return 0

    def _run(self, repository: str, revision: str, file: str, folder: Path | None, again: bool) -> None:
        bars = self._bars

        class Counter(tqdm):
            def __init__(self, *_: Any, **__: Any) -> None:
                super().__init__(disable=True)  # type: ignore[no-untyped-call]
                self.received = 0
                bars.append(self)

            def update(self, n: float | None = 1) -> None:
                self.received += int(n or 0)

        try:
            # Behind a firewall that drops packets, the download itself would try for six minutes.
            with suppress(HfHubHTTPError):
                get_hf_file_metadata(hf_hub_url(repository, file, revision=revision), timeout=ANSWER_SECONDS)
            path = hf_hub_download(
                repository,
                file,
                revision=revision,
                cache_dir=folder,
                force_download=again,
                tqdm_class=Counter,
            )
        except Exception as error:
            self.ended_at = time.monotonic()
            self._outcome.set_exception(error)
        else:
            self.ended_at = time.monotonic()
            self._outcome.set_result(path)


def _cause(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno:  # the client's own errors have no number
        return f"their folder cannot be written to ({error.strerror})"
    return f"that needs access to huggingface.co and *.hf.co ({type(error).__name__})"
