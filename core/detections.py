"""What the pipeline passes on about the objects in one image."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foveate.core import boxes
from foveate.core.arrays import Floats, Indices
from foveate.core.boxes import Boxes

NO_LABEL = -1


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes in one image, and what is known about each so far. Every array has a row for each box.

    Attention gives windows, whose `confidence` is their salience, perhaps with `features` for the memory,
    and with `scores` of 0 for the labels that a window is not for.
    The classifier adds `scores`, each label's probability. Calibration sets `label_ids`, which index
    `names`, and turns `confidence` and `scores` into calibrated confidences.
    """

    xyxy: Boxes
    confidence: Floats
    label_ids: Indices
    names: tuple[str, ...] = ()
    scores: Floats | None = None
    features: Floats | None = None

    @classmethod
    def windows(cls, xyxy: ArrayLike, salience: Floats | None = None, features: Floats | None = None) -> Self:
        """Boxes with no label yet, by default of full salience."""
        count = len(xyxy := boxes.as_boxes(xyxy))
        salience = np.ones(count, np.float32) if salience is None else salience
        return cls(xyxy, salience, np.full(count, NO_LABEL), features=features)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        rows: Any = {
            name: np.concatenate([getattr(each, name) for each in parts]) for name in parts[0]._arrays()
        }
        return replace(parts[0], **rows)

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, which: slice | Indices | NDArray[np.bool_]) -> Self:
        return type(self)(**vars(self) | {name: array[which] for name, array in self._arrays().items()})

    @property
    def labels(self) -> list[str]:
        return [self.names[i] for i in self.label_ids]

    @property
    def top_scores(self) -> Floats:
        assert self.scores is not None
        return np.asarray(self.scores.max(1))

    def wanted(self, min_confidence: float, labels: Collection[str] | None) -> Self:
        """Those that are confident enough and, if any `labels` are given, have one; most confident first."""
        is_wanted = self.confidence >= min_confidence
        if labels:
            is_wanted &= np.isin(self.label_ids, [self.names.index(label) for label in labels])
        return self[is_wanted].by_confidence()

    def by_confidence(self) -> Self:
        return self[np.argsort(-self.confidence, kind="stable")]

    def _arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True, eq=False)
class AttentionMaps:
    """How attention saw an image, for people to look at. Points `(n, 2)` are `xy` in pixels of `Picture.rgb`.

    Each map covers the whole image at a resolution of its own, with values from 0 to 1.
    """

    maps: dict[str, Floats]
    maxima: Floats
    centroids: Floats
    windows: Detections
