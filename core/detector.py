"""The pipeline: image → attention → windows → memory → classifier → detections."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core import boxes, parallel, prediction
from foveate.core.arrays import Floats
from foveate.core.attention.saliency import Saliency
from foveate.core.boxes import Boxes
from foveate.core.classifiers.coupled_knn import CoupledKnn
from foveate.core.classifiers.kernel import KernelClassifier
from foveate.core.common import QueryAttention, QueryClassifier, QueryMemory
from foveate.core.deep.patch_attention import PatchAttention
from foveate.core.deep.patch_memory import PatchMemory, TokenMemory
from foveate.core.detections import Detections, Windows
from foveate.core.fast.foreground_memory import ForegroundMemory
from foveate.core.fast.global_memory import GlobalMemory
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.htm.parallel import ParallelNetworks
from foveate.core.imaging.images import Picture
from foveate.core.labels import require_known
from foveate.core.postprocess.calibration import Calibration
from foveate.core.postprocess.nms import Nms
from foveate.core.protocols import Attention

DIGITS = 6  # confidences are rounded before they are compared, so that one works as a `min_confidence`
WHOLE_SIDE = 256  # the shorter one, of an image that is named as a whole


@dataclass(frozen=True, eq=False)
class RawPredictions:
    """Windows in pixels of the full image, with the classifier's raw share of each label, `(n, labels)`."""

    xyxy: Boxes
    probabilities: Floats
    salience: Floats


@dataclass(frozen=True, eq=False)
class Detector:
    """`threshold` is the default lowest confidence. The papers' system has no calibration or suppression."""

    labels: Annotated[tuple[str, ...], Field(min_length=1)]
    attention: Annotated[
        Saliency | LearnedAttention | PatchAttention | QueryAttention, Field(discriminator="kind")
    ]
    memory: Annotated[
        ParallelNetworks | ForegroundMemory | GlobalMemory | PatchMemory | TokenMemory | QueryMemory,
        Field(discriminator="kind"),
    ]
    classifier: Annotated[CoupledKnn | KernelClassifier | QueryClassifier, Field(discriminator="kind")]
    threshold: Annotated[float, Field(ge=0, le=1)]
    calibration: Calibration | None = None
    suppression: Nms | None = None

    def __post_init__(self) -> None:
        if (self.classifier.dimensions, self.classifier.labels) != (self.memory.dimensions, len(self.labels)):
            raise ValueError("the classifier does not fit the memory and the labels")

    def decode_scale(self, width: int, height: int) -> float:
        """The share of an image's resolution that is worth decoding; pass it to `images.decode`."""
        return self.attention.decode_scale(width, height)

    def decode_scale_of_whole(self, width: int, height: int) -> float:
        """The same for `classify`."""
        return WHOLE_SIDE / min(width, height)

    def detect(
        self, picture: Picture, min_confidence: float | None = None, labels: Collection[str] | None = None
    ) -> Detections:
        """The objects in a picture, each once and most confident first, in pixels of its full size."""
        require_known(labels or (), self.labels)
        found = self.detections(self.predict(picture))
        wanted = found.confidence >= (self.threshold if min_confidence is None else min_confidence)
        if labels:
            wanted &= np.isin(found.label_ids, [self.labels.index(label) for label in labels])
        return found[wanted].by_confidence()

    def classify(self, picture: Picture) -> Floats:
        """The confidence of each of `labels`, with the whole picture as one window."""
        return np.asarray(self._scores(self.predict_whole(picture))[0])

    def predict(self, picture: Picture) -> RawPredictions:
        attention: Attention = self.attention
        with parallel.claimed():
            windows, probabilities = self._predict(picture, attention.windows(picture))
        across, down = picture.size[0] / picture.rgb.shape[1], picture.size[1] / picture.rgb.shape[0]
        xyxy = boxes.clip(windows.xyxy * np.array([across, down] * 2, np.float32), *picture.size)
        kept = np.flatnonzero(boxes.areas(xyxy) > 0)
        if self.suppression:
            strength = probabilities.max(1) * windows.salience
            kept = kept[self.suppression.keep(xyxy[kept], strength[kept], probabilities.argmax(1)[kept])]
        return RawPredictions(xyxy[kept], probabilities[kept], windows.salience[kept])

    def predict_whole(self, picture: Picture) -> RawPredictions:
        whole = Windows(boxes.as_boxes([0, 0, *picture.rgb.shape[1::-1]]), np.ones(1, np.float32))
        return RawPredictions(
            boxes.as_boxes([0, 0, *picture.size]), self._predict(picture, whole)[1], whole.salience
        )

    def detections(self, predictions: RawPredictions) -> Detections:
        """Each window under its best label, calibrated."""
        best, scores = predictions.probabilities.argmax(1), self._scores(predictions)
        return Detections(predictions.xyxy, scores[np.arange(len(best)), best], best, self.labels, scores)

    def _scores(self, predictions: RawPredictions) -> Floats:
        """Each label's confidence in each window. The best is calibrated; the rest share what it leaves."""
        scores = probabilities = predictions.probabilities
        if self.calibration:
            salience = predictions.salience.repeat(len(self.labels))
            scores = self.calibration.apply(probabilities.ravel(), salience).reshape(probabilities.shape)
            is_best = np.arange(len(self.labels)) == probabilities.argmax(1)[:, None]
            left, claimed = 1 - scores[is_best], scores.sum(1, where=~is_best)
            scores = np.where(
                is_best, scores, scores * np.minimum(left / np.maximum(claimed, 1e-12), 1)[:, None]
            )
        return scores.round(DIGITS)

    def _predict(self, picture: Picture, windows: Windows) -> tuple[Windows, Floats]:
        return prediction.predict(self.memory, self.classifier, picture.rgb, windows)
