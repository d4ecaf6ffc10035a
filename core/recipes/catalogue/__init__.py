"""The `catalogue` recipe: a box head that finds products of any label, and a gallery that names them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from numpy.random import Generator

from foveate.core.catalogue.crop_memory import CropMemory
from foveate.core.deep.patch_attention import PatchAttention
from foveate.core.detector import Detector
from foveate.core.examples import Example
from foveate.core.postprocess.calibration import Calibration
from foveate.core.postprocess.nms import Nms
from foveate.core.pretrained.weights import DINOV2
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes.catalogue import localisation, naming
from foveate.core.recipes.feature_cache import FeatureCache

# Until held-out examples say otherwise. A window of a salience of 0.15 needs a name that is all but sure.
THRESHOLD, CALIBRATION = 0.35, Calibration(slope=0.4, share=0.6, salience=2.5, offset=2.7)
SUPPRESSION = Nms(iou=0.55, inside=0.85)  # facings hide each other


@dataclass(frozen=True)
class CatalogueRecipe:
    """`effort` scales how many scenes the box head is tuned on."""

    effort: float = 1
    max_folds: ClassVar[int] = 1

    def learn(
        self,
        examples: Sequence[Example],
        labels: tuple[str, ...],
        rng: Generator,
        progress: Progress = silent,
        start: Detector | None = None,
        features: FeatureCache | None = None,
    ) -> Detector:
        """From `start`, only the gallery is made again, unless there are new photos."""
        DINOV2.fetch(span(progress, 0, 0.02))
        features = features or FeatureCache()
        before = start.attention if start and isinstance(start.attention, PatchAttention) else None
        attention = localisation.learn(
            examples, labels, before, self.effort, features, rng, span(progress, 0.02, 0.8)
        )
        entries = naming.entries(examples, labels, features, span(progress, 0.8, 0.9))
        progress(0.9, "filling the gallery")
        memory = (
            start.memory
            if start and isinstance(start.memory, CropMemory)
            else naming.memory(examples, entries, rng)
        )
        return Detector(
            labels, attention, memory, naming.gallery(memory, entries), THRESHOLD, CALIBRATION, SUPPRESSION
        )
