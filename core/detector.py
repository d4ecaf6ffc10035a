"""The pipeline: image → attention → windows → memory → classifier → detections."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core import boxes
from foveate.core.arrays import Floats
from foveate.core.attention.learned import LearnedAttention
from foveate.core.attention.patches import PatchAttention
from foveate.core.attention.saliency import Saliency
from foveate.core.boxes import Detections
from foveate.core.calibration import Calibration
from foveate.core.classifiers.coupled_knn import CoupledKnn
from foveate.core.classifiers.kernel import KernelClassifier
from foveate.core.errors import InvalidInput
from foveate.core.htm.figure_memory import FigureMemory
from foveate.core.htm.parallel import ParallelNetworks
from foveate.core.htm.patch_memory import PatchMemory, TokenMemory
from foveate.core.htm.view_memory import ViewMemory
from foveate.core.images import Picture
from foveate.core.seams import Windows
from foveate.core.suppression import Suppression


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

    def detect(
        self, picture: Picture, min_confidence: float | None = None, labels: Collection[str] | None = None
    ) -> Detections:
        """The objects in a picture, most confident first, with boxes in pixels of its full size."""
        if unknown := set(labels or ()) - set(self.labels):
            raise InvalidInput(f"The model has no label {min(unknown)[:80]!r}. Look its labels up.")
        found = self.calibrated(*self.sight(picture))
        wanted = found.confidence >= (self.threshold if min_confidence is None else min_confidence)
        if labels:
            wanted &= np.isin(found.label_ids, [self.labels.index(label) for label in labels])
        return found[wanted].by_confidence()

    def classify(self, picture: Picture) -> Floats:
        """The confidence of each of `labels`, with the whole picture as one window."""
        shares = self.shares(picture)
        if self.calibration is None:
            return shares
        confidence = self.calibration.apply(shares, np.ones_like(shares))
        others = np.arange(len(shares)) != shares.argmax()
        # The best label is the calibrated one. The others cannot claim more than it leaves.
        confidence[others] *= min(1, (1 - confidence.max()) / max(confidence[others].sum(), 1e-12))
        return confidence

    def shares(self, picture: Picture) -> Floats:
        """The classifier's raw share of each label, with the whole picture as one window."""
        height, width = picture.rgb.shape[:2]
        whole = Windows(boxes.as_boxes([0, 0, width, height]), np.ones(1, np.float32))
        return np.asarray(self.classifier.name(self.memory.look(picture.rgb, whole)[1], whole.salience)[0])

    def sight(self, picture: Picture) -> tuple[Detections, Floats]:
        """Every window under its best label, with the classifier's raw share, and the window's salience."""
        windows, beliefs = self.memory.look(picture.rgb, self.attention.windows(picture))
        shares = self.classifier.name(beliefs, windows.salience)
        across, down = picture.size[0] / picture.rgb.shape[1], picture.size[1] / picture.rgb.shape[0]
        xyxy = boxes.clip(windows.xyxy * np.array([across, down] * 2, np.float32), *picture.size)
        found = Detections(xyxy, shares.max(1), shares.argmax(1), self.labels)
        kept = np.flatnonzero(boxes.areas(xyxy) > 0)
        if self.suppression:
            kept = kept[self.suppression.survivors(xyxy[kept], (found.confidence * windows.salience)[kept])]
        return found[kept], windows.salience[kept]

    def calibrated(self, found: Detections, salience: Floats) -> Detections:
        if self.calibration is None:
            return found
        return replace(found, confidence=self.calibration.apply(found.confidence, salience))
