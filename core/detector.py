"""The pipeline: image → attention → windows → memory → classifier → detections."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

from foveate.core import boxes, parallel
from foveate.core.arrays import Floats, Pixels
from foveate.core.attention.saliency import Saliency
from foveate.core.catalogue.crop_memory import CropMemory
from foveate.core.catalogue.gallery import Gallery
from foveate.core.classifiers.coupled_knn import CoupledKnn
from foveate.core.classifiers.kernel import KernelClassifier
from foveate.core.common import QueryAttention, QueryClassifier, QueryMemory
from foveate.core.deep.patch_attention import PatchAttention
from foveate.core.deep.patch_memory import PatchMemory, TokenMemory
from foveate.core.detections import Detections
from foveate.core.fast.foreground_memory import ForegroundMemory
from foveate.core.fast.global_memory import GlobalMemory
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.htm.parallel import ParallelNetworks
from foveate.core.imaging.images import Picture
from foveate.core.imaging.intensities import IntensityRange
from foveate.core.labels import require_known
from foveate.core.postprocess.calibration import Calibration
from foveate.core.postprocess.nms import Nms
from foveate.core.protocols import Attention, Classifier, Memory
from foveate.core.second_look import SecondLook

DIGITS = 6  # confidences are rounded before they are compared, so that one works as a `min_confidence`
WHOLE_SIDE = 256  # the shorter one, of an image that is classified as a whole
MAX_BATCH_VALUES = 2**22  # in the belief vectors of one batch: 16 MB, and a few times that to compute them


@dataclass(frozen=True, eq=False)
class Detector:
    """`threshold` is the default lowest confidence. The papers' system has no calibration or suppression.

    `intensities` is the range in which its examples were read, if they had more than 8 bits.
    """

    labels: Annotated[tuple[str, ...], Field(min_length=1)]
    attention: Annotated[
        Saliency | LearnedAttention | PatchAttention | QueryAttention, Field(discriminator="kind")
    ]
    memory: Annotated[
        ParallelNetworks
        | ForegroundMemory
        | GlobalMemory
        | PatchMemory
        | TokenMemory
        | QueryMemory
        | CropMemory,
        Field(discriminator="kind"),
    ]
    classifier: Annotated[
        CoupledKnn | KernelClassifier | QueryClassifier | Gallery, Field(discriminator="kind")
    ]
    threshold: Annotated[float, Field(ge=0, le=1)]
    calibration: Calibration | None = None
    suppression: Nms | None = None
    second_look: SecondLook | None = None
    intensities: IntensityRange | None = None

    def __post_init__(self) -> None:
        if (self.classifier.dimensions, self.classifier.labels) != (self.memory.dimensions, len(self.labels)):
            raise ValueError("the classifier does not fit the memory and the labels")
        proposer = self.attention.proposer if isinstance(self.attention, PatchAttention) else None
        look = self.second_look
        for flags in (proposer.labels if proposer else None, look.refines if look else None):
            if flags is not None and len(flags) != len(self.labels):
                raise ValueError("a part does not fit the labels")

    @property
    def only_classifies(self) -> bool:
        """Whether it learned from whole images, and so knows nothing of where objects are."""
        return isinstance(self.memory, GlobalMemory | TokenMemory)

    def decode_scale(self, width: int, height: int) -> float:
        """The fraction of an image's resolution that is worth decoding; pass it to `images.decode`."""
        return self.attention.decode_scale(width, height)

    def decode_scale_of_whole(self, width: int, height: int) -> float:
        """The same for `classify`."""
        return WHOLE_SIDE / min(width, height)

    def detect(
        self, picture: Picture, min_confidence: float | None = None, labels: Collection[str] | None = None
    ) -> Detections:
        """The objects in a picture, each once and most confident first, in pixels of its full size."""
        require_known(labels or (), self.labels)
        threshold = self.threshold if min_confidence is None else min_confidence
        return self.calibrated(self.predict(picture)).wanted(threshold, labels)

    def classify(self, picture: Picture) -> Floats:
        """The confidence of each of `labels`, with the whole picture as one window."""
        return np.ravel(np.asarray(self.calibrated(self.predict_whole(picture)).scores))

    def predict(self, picture: Picture) -> Detections:
        """The windows that survive NMS, in pixels of the full size, with the classifier's raw `scores`."""
        attention: Attention = self.attention
        with parallel.claimed():
            raw = self._classified(picture.rgb, attention.windows(picture))
            xyxy = picture.at_full_size(raw.xyxy)
            kept = np.flatnonzero(boxes.areas(xyxy) > 0)
            if self.suppression:
                strength = raw.top_scores * raw.confidence
                kept = kept[self.suppression.keep(xyxy[kept], strength[kept], raw.label_ids[kept])]
            raw = self.second_look.refined(picture.rgb, raw[kept]) if self.second_look else raw[kept]
        return replace(raw, xyxy=picture.at_full_size(raw.xyxy))

    def predict_whole(self, picture: Picture) -> Detections:
        """The same for the whole picture as one window."""
        raw = self._classified(picture.rgb, Detections.windows([0, 0, *picture.rgb.shape[1::-1]]))
        return replace(Detections.windows([0, 0, *picture.size]), scores=raw.scores)

    def calibrated(self, raw: Detections) -> Detections:
        """Raw predictions under their best labels, with calibrated confidences."""
        assert raw.scores is not None
        scores, best = raw.scores, raw.scores.argmax(1)
        is_best = np.arange(len(self.labels)) == best[:, None]
        if self.calibration:
            salience = raw.confidence.repeat(len(self.labels))
            scores = self.calibration.apply(scores.ravel(), salience).reshape(scores.shape)
            # The other labels cannot claim more than the best one leaves.
            room = (1 - scores[is_best]) / np.maximum(scores.sum(1, where=~is_best), 1e-12)
            scores = np.where(is_best, scores, scores * np.minimum(room, 1)[:, None])
        scores = scores.round(DIGITS)
        return replace(raw, confidence=scores[is_best], label_ids=best, names=self.labels, scores=scores)

    def _classified(self, image: Pixels, windows: Detections) -> Detections:
        classifier: Classifier = self.classifier
        parts = []
        for refined, beliefs in extract(self.memory, image, windows):
            # An uploaded file's weights are finite, but may be large enough to overflow.
            scores = np.fmax(classifier.predict(beliefs), 0)
            named = replace(refined, label_ids=scores.argmax(1), scores=scores, features=None)
            if refined.scores is not None:
                named = named[refined.scores[np.arange(len(named)), named.label_ids] > 0]
            parts.append(named)
        return Detections.joined(parts)


def extract(memory: Memory, image: Pixels, windows: Detections) -> Iterator[tuple[Detections, Floats]]:
    """Run `Memory.extract` in one or more batches, so that a crowded image takes no more memory."""
    size = max(1, MAX_BATCH_VALUES // memory.dimensions)
    for start in range(0, len(windows) or 1, size):
        parallel.checkpoint()
        yield memory.extract(image, windows[start : start + size])
