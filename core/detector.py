"""The pipeline: image → attention → windows → memory → classifier → detections."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core import boxes, cores
from foveate.core.arrays import Floats
from foveate.core.attention.learned import LearnedAttention
from foveate.core.attention.patches import PatchAttention
from foveate.core.attention.saliency import Saliency
from foveate.core.boxes import Boxes, Detections
from foveate.core.calibration import Calibration
from foveate.core.classifiers.coupled_knn import CoupledKnn
from foveate.core.classifiers.kernel import KernelClassifier
from foveate.core.errors import InvalidInput
from foveate.core.htm.figure_memory import FigureMemory
from foveate.core.htm.parallel import ParallelNetworks
from foveate.core.htm.patch_memory import PatchMemory, TokenMemory
from foveate.core.htm.view_memory import ViewMemory
from foveate.core.images import Picture
from foveate.core.seams import Attention, Classifier, Memory, Windows
from foveate.core.suppression import Suppression

RUNNER_UP = 0.05  # the least share of a label that is not a window's best
WHOLE_SIDE = 256  # the shorter one, of an image that is named as a whole


@dataclass(frozen=True, eq=False)
class Sighting:
    """Windows in pixels of the full image, with the classifier's raw share of each label, `(n, labels)`."""

    xyxy: Boxes
    shares: Floats
    salience: Floats


@dataclass(frozen=True, eq=False)
class Detector:
    """`threshold` is the default lowest confidence. The papers' system has no calibration or suppression."""

    labels: Annotated[tuple[str, ...], Field(min_length=1)]
    attention: Annotated[Saliency | LearnedAttention | PatchAttention, Field(discriminator="kind")]
    memory: Annotated[
        ParallelNetworks | FigureMemory | ViewMemory | PatchMemory | TokenMemory, Field(discriminator="kind")
    ]
    classifier: Annotated[CoupledKnn | KernelClassifier, Field(discriminator="kind")]
    threshold: Annotated[float, Field(ge=0, le=1)]
    calibration: Calibration | None = None
    suppression: Suppression | None = None

    def __post_init__(self) -> None:
        if (self.classifier.dimensions, self.classifier.labels) != (self.memory.dimensions, len(self.labels)):
            raise ValueError("the classifier does not fit the memory and the labels")

    def detail(self, width: int, height: int) -> float:
        """The share of an image's resolution that is worth decoding; pass it to `images.decode`."""
        return self.attention.detail(width, height)

    def detail_of_whole(self, width: int, height: int) -> float:
        """The same for `classify`."""
        return WHOLE_SIDE / min(width, height)

    def detect(
        self, picture: Picture, min_confidence: float | None = None, labels: Collection[str] | None = None
    ) -> Detections:
        """The objects in a picture, most confident first, with boxes in pixels of its full size.

        Below the threshold, an object whose label is in doubt is listed again under its other likely ones.
        """
        if unknown := set(labels or ()) - set(self.labels):
            raise InvalidInput(f"The model has no label {min(unknown)[:80]!r}. Look its labels up.")
        least = self.threshold if min_confidence is None else min_confidence
        sighting = self.sight(picture)
        found = self.detections(sighting, runners_up=least < self.threshold)
        wanted = found.confidence >= least
        if labels:
            wanted &= np.isin(found.label_ids, [self.labels.index(label) for label in labels])
        return found[wanted].by_confidence()

    def classify(self, picture: Picture) -> Floats:
        """The confidence of each of `labels`, with the whole picture as one window."""
        sighting = self.sight_whole(picture)
        shares: Floats = sighting.shares[0]
        if self.calibration is None:
            return shares
        confidence = self.calibration.apply(shares, sighting.salience)
        others = np.arange(len(shares)) != shares.argmax()
        # The best label is the calibrated one. The others cannot claim more than it leaves.
        confidence[others] *= min(1, (1 - confidence.max()) / max(confidence[others].sum(), 1e-12))
        return confidence

    def sight(self, picture: Picture) -> Sighting:
        attention: Attention = self.attention
        with cores.claimed():
            windows, shares = self._name(picture, attention.windows(picture))
        across, down = picture.size[0] / picture.rgb.shape[1], picture.size[1] / picture.rgb.shape[0]
        xyxy = boxes.clip(windows.xyxy * np.array([across, down] * 2, np.float32), *picture.size)
        kept = np.flatnonzero(boxes.areas(xyxy) > 0)
        if self.suppression:
            kept = kept[self.suppression.survivors(xyxy[kept], (shares.max(1) * windows.salience)[kept])]
        return Sighting(xyxy[kept], shares[kept], windows.salience[kept])

    def sight_whole(self, picture: Picture) -> Sighting:
        whole = Windows(boxes.as_boxes([0, 0, *picture.rgb.shape[1::-1]]), np.ones(1, np.float32))
        return Sighting(boxes.as_boxes([0, 0, *picture.size]), self._name(picture, whole)[1], whole.salience)

    def detections(self, sighting: Sighting, runners_up: bool = False) -> Detections:
        """Each window under its best label, calibrated. Runners-up are held under the threshold."""
        best = sighting.shares.argmax(1)
        listed = np.arange(len(self.labels)) == best[:, None]
        rows, label_ids = np.nonzero(listed | (sighting.shares >= RUNNER_UP) if runners_up else listed)
        confidence = sighting.shares[rows, label_ids]
        if self.calibration:
            confidence = self.calibration.apply(confidence, sighting.salience[rows])
        if runners_up:
            confidence = np.where(
                label_ids == best[rows], confidence, np.minimum(confidence, 0.99 * self.threshold)
            )
        return Detections(sighting.xyxy[rows], confidence, label_ids, self.labels)

    def _name(self, picture: Picture, windows: Windows) -> tuple[Windows, Floats]:
        memory: Memory = self.memory
        classifier: Classifier = self.classifier
        windows, beliefs = memory.look(picture.rgb, windows)
        # An uploaded file's weights are finite, but may be large enough to overflow.
        return windows, np.fmax(classifier.name(beliefs, windows.salience), 0)
