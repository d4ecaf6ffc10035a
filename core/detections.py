"""What the pipeline passes on about the objects in one image."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foveate.core.arrays import Floats, Indices
from foveate.core.boxes import Boxes


@dataclass(frozen=True, eq=False)
class Detections:
    """Labelled boxes in one image. `label_ids` index `names`.

    `scores`, where it is known, has the confidence of every label for each box, `(n, len(names))`.
    """

    xyxy: Boxes
    confidence: Floats
    label_ids: Indices
    names: tuple[str, ...]
    scores: Floats | None = None

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, which: slice | Indices | NDArray[np.bool_]) -> Self:
        scores = None if self.scores is None else self.scores[which]
        return type(self)(self.xyxy[which], self.confidence[which], self.label_ids[which], self.names, scores)

    @property
    def labels(self) -> list[str]:
        return [self.names[i] for i in self.label_ids]

    def by_confidence(self) -> Self:
        return self[np.argsort(-self.confidence, kind="stable")]


@dataclass(frozen=True, eq=False)
class Windows:
    """Places that may hold an object, in pixels of `Picture.rgb`; `salience` is from 0 to 1.

    `features` is what attention has already computed about each, for a memory that can use it.
    """

    xyxy: Boxes
    salience: Floats
    features: Floats | None = None

    def __getitem__(self, which: slice | Indices) -> "Windows":
        return Windows(
            self.xyxy[which], self.salience[which], None if self.features is None else self.features[which]
        )


@dataclass(frozen=True, eq=False)
class AttentionMaps:
    """How attention saw an image, for people to look at. Points `(n, 2)` are `xy` in pixels of `Picture.rgb`.

    Each map covers the whole image at a resolution of its own, with values from 0 to 1.
    """

    maps: dict[str, Floats]
    maxima: Floats
    centroids: Floats
    windows: Windows
