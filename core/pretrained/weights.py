"""Published weights: which they are, where they are kept, and how they get there."""

import hashlib
import threading
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import safetensors.numpy

from foveate.core.arrays import Floats
from foveate.core.errors import Unavailable
from foveate.core.progress import Progress, silent

FILE = "model.safetensors"
REPORT_SECONDS = 0.5

Tensors = dict[str, Floats]

_folder: Path | None = None


def use_folder(folder: Path | None) -> None:
    """Keep this process's weights in `folder`; None stands for the model hub's own cache."""
    global _folder
    _folder = folder


@dataclass(frozen=True)
class Weights:
    """One file of the model hub. The revision is pinned, because trained models depend on every value."""

    repository: str
    revision: str
    sha256: str
    size: int

    def fetch(self, progress: Progress = silent) -> Path:
        """The file's path. It is downloaded unless it was before, or was put in the folder by hand."""
        if _folder and (placed := _folder / self.repository / FILE).is_file():
            return placed
        # The hub's client takes a third of a second to import, which most servers never need.
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.repository, FILE, _folder, self.revision)
        return Path(cached) if isinstance(cached, str) else self._download(progress)

    def load(self) -> Tensors:
        path = self.fetch()
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if digest != self.sha256:
            raise Unavailable(
                f"The stored weights of {self.repository} are damaged or of another revision. "
                f"Delete that {FILE}, and they are downloaded again."
            )
        return safetensors.numpy.load_file(path)

    def _download(self, progress: Progress) -> Path:
        """Download in a thread, because the hub's client reports from threads of its own."""
        from huggingface_hub import hf_hub_download
        from huggingface_hub.utils.tqdm import tqdm

        received = 0
        outcome: Future[Any] = Future()

        class Counter(tqdm):
            def __init__(self, *_: Any, **__: Any) -> None:
                super().__init__(disable=True)  # type: ignore[no-untyped-call]

            def update(self, n: float | None = 1) -> None:
                nonlocal received
                received += int(n or 0)

        def download() -> None:
            try:
                outcome.set_result(
                    hf_hub_download(
                        self.repository, FILE, revision=self.revision, cache_dir=_folder, tqdm_class=Counter
                    )
                )
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=download, daemon=True).start()
        while not outcome.done():
            progress(min(received / self.size, 1), f"downloading {self.repository}")
            wait([outcome], REPORT_SECONDS)
        if error := outcome.exception():
            raise Unavailable(
                f"The weights of {self.repository} ({self.size / 1e6:.0f} MB) could not be downloaded "
                f"({type(error).__name__}). Allow access to huggingface.co, or save "
                f"https://huggingface.co/{self.repository}/resolve/{self.revision}/{FILE} as "
                f"{self.repository}/{FILE} in a folder and set FOVEATE_WEIGHTS_DIR to it."
            ) from error
        return Path(outcome.result())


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
