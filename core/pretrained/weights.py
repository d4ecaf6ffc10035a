"""Published weights: which they are, where they are kept, and how they get there."""

import hashlib
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import safetensors.numpy

from foveate.core.arrays import Floats
from foveate.core.errors import Downloading, Unavailable
from foveate.core.progress import Progress, or_logged, silent

if TYPE_CHECKING:
    from foveate.core.pretrained.hub import Download

FILE = "model.safetensors"
REPORT_SECONDS = 0.5
FAILURE_SECONDS = 10  # for which those who poll a download are told of its failure, before it is tried again

Tensors = dict[str, Floats]

_folder: Path | None = None
_downloads: dict[tuple[Weights, Path | None], Download] = {}
_starting = threading.Lock()
_may_wait = ContextVar("may_wait", default=True)


def use_folder(folder: Path | None) -> None:
    """Keep this process's weights in `folder`; None stands for the model hub's own cache."""
    global _folder
    _folder = folder


@contextmanager
def without_waiting() -> Iterator[None]:
    """Within this block, missing weights start their download and raise `Downloading`."""
    token = _may_wait.set(False)
    try:
        yield
    finally:
        _may_wait.reset(token)


def is_downloading(repository: str) -> bool:
    return any(
        key[0].repository == repository and not each.ended_at for key, each in list(_downloads.items())
    )


@dataclass(frozen=True)
class Weights:
    """One file of the model hub. The revision is pinned, because trained models depend on every value."""

    repository: str
    revision: str
    sha256: str
    size: int

    def fetch(self, progress: Progress = silent) -> Path:
        """The file's path. It is downloaded unless it was before, or was put in the folder by hand."""
        download = _downloads.get((self, _folder))
        under_way = download and not download.ended_at  # then what is cached may be a damaged file
        return self._placed() or (not under_way and self._cached()) or self._download(progress)

    def is_at_hand(self) -> bool:
        return bool(self._placed() or self._cached())

    def verified(self, progress: Progress = silent) -> Path:
        """The same, once its SHA-256 is checked. A damaged download is made again."""
        intact = self._is_intact(path := self.fetch(progress))
        if not intact and not self._placed():
            # Deleting it would not help: it is a link, which the hub's client makes again to the same bytes.
            intact = self._is_intact(path := self._download(progress, again=True))
        if not intact:
            raise Unavailable(
                f"The weights of {self.repository} are damaged or of another revision. {self._by_hand()}"
            )
        return path

    def load(self) -> Tensors:
        return safetensors.numpy.load_file(self.verified())

    def _placed(self) -> Path | None:
        return path if _folder and (path := _folder / self.repository / FILE).is_file() else None

    def _cached(self) -> Path | None:
        # The hub's client takes a third of a second to import, which most servers never need.
        from huggingface_hub import try_to_load_from_cache

        path = try_to_load_from_cache(self.repository, FILE, _folder, self.revision)
        return Path(path) if isinstance(path, str) else None

    def _is_intact(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256

    def _download(self, progress: Progress, *, again: bool = False) -> Path:
        from foveate.core.pretrained import hub

        download, progress = self._joined(again), or_logged(progress)
        try:
            while not (path := download.poll(REPORT_SECONDS * _may_wait.get())):
                state = Downloading(self.repository, min(download.received, self.size), self.size)
                if not _may_wait.get():
                    raise state
                progress(state.fraction, state.stage)
        except hub.Failed as error:
            raise Unavailable(
                f"The weights of {self.repository} ({self.size / 1e6:.0f} MB) could not be downloaded: "
                f"{error}. {self._by_hand()}"
            ) from error
        return path

    def _joined(self, again: bool) -> Download:
        """The download that is under way in this process, or else a new one."""
        from foveate.core.pretrained import hub

        remembered = 0 if _may_wait.get() else FAILURE_SECONDS
        with _starting:
            download = _downloads.get((self, _folder))
            if not download or (download.ended_at and time.monotonic() - download.ended_at >= remembered):
                download = hub.Download(self.repository, self.revision, FILE, _folder, again)
                _downloads[self, _folder] = download
            return download

    def _by_hand(self) -> str:
        return (
            "Run `foveate download` on another machine, or save "
            f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{FILE} as "
            f"{self.repository}/{FILE} in a folder, and set FOVEATE_WEIGHTS_DIR to that folder."
        )


DINOV2 = Weights(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    88_249_960,
)
DETR = Weights(
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    166_587_896,
)

# How a model file names the weights that it needs. A file that names others is refused.
Dinov2Name = Literal["facebook/dinov2-small@ed25f3a"]
DetrName = Literal["facebook/detr-resnet-50@1d5f47b"]
DINOV2_NAME: Dinov2Name = "facebook/dinov2-small@ed25f3a"
DETR_NAME: DetrName = "facebook/detr-resnet-50@1d5f47b"
PUBLISHED: dict[str, Weights] = {DINOV2_NAME: DINOV2, DETR_NAME: DETR}


def needed_by(part: object) -> list[Weights]:
    """The weights that a model, or any part of one, names in its `weights` fields."""
    if not is_dataclass(part):
        return []
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    own = [PUBLISHED[name]] if isinstance(name := values.get("weights"), str) else []
    return list(dict.fromkeys(own + [each for value in values.values() for each in needed_by(value)]))


def fetch_for(part: object, progress: Progress = silent) -> None:
    """Download what a model needs now, with progress, and not in the middle of its first image."""
    for each in needed_by(part):
        each.fetch(progress)
