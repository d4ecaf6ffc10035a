"""Box refinement across presets: `deep` says what and roughly where, and the HTMs of `fast` exactly where."""

from dataclasses import dataclass, replace

import numpy as np

from foveate.core import boxes
from foveate.core.arrays import Pixels
from foveate.core.detections import Detections
from foveate.core.fast.foreground_memory import ForegroundMemory

MIN_STRENGTH = 0.12  # of a window, as probability times salience; a fainter one is not worth the time
TRUST_POWER = 4  # of the IoU of the two boxes. Where they differ much, the HTMs are the ones that are wrong


@dataclass(frozen=True, eq=False)
class SecondLook:
    """`refines` says for each label whether its boxes are looked at."""

    memory: ForegroundMemory
    refines: tuple[bool, ...]

    def refined(self, image: Pixels, raw: Detections) -> Detections:
        """Move each box towards the one that the refinement head finds in it."""
        chosen = np.flatnonzero(
            np.take(self.refines, raw.label_ids) & (raw.top_scores * raw.confidence > MIN_STRENGTH)
        )
        own, xyxy = raw.xyxy[chosen], raw.xyxy.copy()
        finer = self.memory.refined_boxes(image, own)
        xyxy[chosen] += (finer - own) * boxes.overlaps(own, finer)[0][:, None] ** TRUST_POWER
        return replace(raw, xyxy=boxes.clip(xyxy, *image.shape[1::-1]))
