"""Published weights: which they are, where they are kept, and how they get there."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import safetensors.numpy

from foveate.core.arrays import Floats
from foveate.core.errors import Unavailable
from foveate.core.progress import Progress, silent

FILE = "model.safetensors"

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
        return self._placed() or self._cached() or self._download(progress)

    def load(self) -> Tensors:
        intact = self._is_intact(path := self.fetch())
        if not intact and not self._placed():
            # Deleting it would not help: it is a link, which the hub's client makes again to the same bytes.
            intact = self._is_intact(path := self._download(silent, again=True))
        if not intact:
            raise Unavailable(
                f"The weights of {self.repository} are damaged or of another revision. {self._by_hand()}"
            )
        return safetensors.numpy.load_file(path)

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

        def report(received: int) -> None:
            progress(min(received / self.size, 1), f"downloading {self.repository}")

        try:
            return hub.download(self.repository, self.revision, FILE, _folder, report, again=again)
        except hub.Failed as error:
            raise Unavailable(
                f"The weights of {self.repository} ({self.size / 1e6:.0f} MB) could not be downloaded: "
                f"{error}. {self._by_hand()}"
            ) from error

    def _by_hand(self) -> str:
        return (
            f"You can save https://huggingface.co/{self.repository}/resolve/{self.revision}/{FILE} as "
            f"{self.repository}/{FILE} in a folder, and set FOVEATE_WEIGHTS_DIR to it."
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
