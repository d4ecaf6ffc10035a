"""The pipeline: image → attention → windows → memory → classifier → detections."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core import boxes
from foveate.core.arrays import Floats
from foveate.core.attention.saliency import Saliency
from foveate.core.boxes import Detections
from foveate.core.classifiers.coupled_knn import CoupledKnn
from foveate.core.errors import InvalidInput
from foveate.core.htm.parallel import ParallelNetworks
from foveate.core.images import Picture

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True, eq=False)
class Detector:
    """`threshold` is the default lowest confidence."""

    labels: Annotated[tuple[str, ...], Field(min_length=1)]
    attention: Annotated[Saliency, Field(discriminator="kind")]
    memory: Annotated[ParallelNetworks, Field(discriminator="kind")]
    classifier: Annotated[CoupledKnn, Field(discriminator="kind")]
    threshold: Share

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
        windows = self.attention.windows(picture)
        shares = self.classifier.name(self.memory.beliefs(picture.rgb, windows.xyxy), windows.salience)
        height, width = picture.rgb.shape[:2]
        zoom = np.tile(np.divide(picture.size, (width, height), dtype=np.float32), 2)
        xyxy = boxes.clip(windows.xyxy * zoom, *picture.size)
        found = Detections(xyxy, shares.max(1), shares.argmax(1), self.labels)
        wanted = found.confidence >= (self.threshold if min_confidence is None else min_confidence)
        if labels:
            wanted &= np.isin(found.label_ids, [self.labels.index(label) for label in labels])
        return found[wanted].by_confidence()

    def classify(self, picture: Picture) -> Floats:
        """The confidence of each of `labels`, with the whole picture as one window."""
        height, width = picture.rgb.shape[:2]
        beliefs = self.memory.beliefs(picture.rgb, boxes.as_boxes([0, 0, width, height]))
        return np.asarray(self.classifier.name(beliefs, np.ones(1, np.float32))[0])
