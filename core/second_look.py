"""The HTMs of `fast` check what `deep` has found: they see edges and colours more finely than DINOv2 does."""

from dataclasses import dataclass, replace

import numpy as np

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.classifiers.kernel import KernelClassifier
from foveate.core.detections import Detections
from foveate.core.fast.foreground_memory import ForegroundMemory

MIN_STRENGTH = 0.12  # of a window, as probability times salience; a fainter one is not worth the time
TRUST_POWER = 4  # of the IoU of the two boxes. Where they differ much, the HTMs are the ones that are wrong
BATCH = 1024  # windows, which bounds the memory of a crowded image
OPINION_POWER = 0.35  # of the HTMs' probabilities, beside 1 for DINOv2's


@dataclass(frozen=True, eq=False)
class SecondLook:
    """`refines` says for each label whether its boxes may be moved."""

    memory: ForegroundMemory
    classifier: KernelClassifier
    refines: tuple[bool, ...]

    def __post_init__(self) -> None:
        expected = self.memory.dimensions, len(self.refines)
        if (self.classifier.dimensions, self.classifier.labels) != expected:
            raise ValueError("the second look's classifier does not fit its memory and labels")

    def refined(self, image: Pixels, raw: Detections) -> Detections:
        """Move each box towards the refinement head's, and rescore it by a product of experts."""
        assert raw.scores is not None
        chosen = np.flatnonzero(raw.top_scores * raw.confidence > MIN_STRENGTH)
        xyxy, scores = raw.xyxy.copy(), raw.scores.copy()
        for some in np.array_split(chosen, len(chosen) // BATCH + 1):
            finer, beliefs = self.memory.extract(image, Detections.windows(xyxy[some]))
            may_move = np.take(self.refines, raw.label_ids[some])
            xyxy[some[may_move]] = moved(xyxy[some], finer.xyxy)[may_move]
            opinion = _with_background(np.fmax(self.classifier.predict(beliefs), 0))
            product = _with_background(scores[some]) * opinion**OPINION_POWER
            scores[some] = product[:, :-1] / product.sum(1, keepdims=True)
        xyxy = boxes.clip(xyxy, *image.shape[1::-1])
        return replace(raw, xyxy=xyxy, scores=scores, label_ids=scores.argmax(1))


def moved(xyxy: Boxes, finer: Boxes) -> Boxes:
    """Each box moved towards the refinement head's, and the farther the more the two agree."""
    return np.asarray(xyxy + (finer - xyxy) * boxes.overlaps(xyxy, finer)[0][:, None] ** TRUST_POWER)


def _with_background(probabilities: Floats) -> Floats:
    return np.asarray(np.c_[probabilities, 1 - probabilities.sum(1)].clip(1e-6))
