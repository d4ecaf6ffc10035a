"""Template matching (2018 paper, section 5.3.2), with every training view as a template."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.experiments.data import Views
from benchmarks.experiments.sliding import CELLS, STRIDE
from foveate.core.arrays import Floats, Indices, Pixels
from foveate.core.imaging import images

VARIANTS = ("NCC mean", "NCC max", "SSD mean", "SSD max")
FLAT = 1e-2  # added to a norm, so that a plain window correlates with nothing


@dataclass(frozen=True, eq=False)
class Templates:
    """Colour templates at an eighth of their size, a row each, sorted by label from `starts` on."""

    rows: Floats
    starts: Indices

    @classmethod
    def learn(cls, views: Views) -> Self:
        rows = [_windows(rgb)[0, 0] for rgb in views[np.argsort(views.label_ids)].rgb]
        return cls(np.stack(rows), np.cumsum([0, *np.bincount(views.label_ids)[:-1]]))

    def scores(self, rgb: Pixels) -> dict[str, Floats]:
        """Each variant's conjunctive maps `(labels, rows, columns)`. SSD is negated, so higher is better."""
        grid = _windows(rgb)
        windows = grid.reshape(-1, grid.shape[-1])
        products = self.rows @ windows.T
        ssd = (self.rows**2).sum(1)[:, None] - 2 * products + (windows**2).sum(1)
        covariance = products - np.outer(self.rows.sum(1), windows.mean(1))
        ncc = covariance / np.outer(_spread(self.rows), _spread(windows))
        maps = [
            np.stack([join(each, axis=0) for each in np.split(matches, self.starts[1:])])
            for matches in (ncc, -ssd)
            for join in (np.mean, np.max)
        ]
        return {name: each.reshape(-1, *grid.shape[:2]) for name, each in zip(VARIANTS, maps, strict=True)}


def _windows(rgb: Pixels) -> Floats:
    small = images.resize(rgb, (rgb.shape[1] // STRIDE, rgb.shape[0] // STRIDE)) / np.float32(255)
    view = sliding_window_view(small, (CELLS, CELLS), (0, 1))
    return np.asarray(view.reshape(*view.shape[:2], -1), np.float32)


def _spread(rows: Floats) -> Floats:
    return np.asarray(np.linalg.norm(rows - rows.mean(1, keepdims=True), axis=1) + FLAT, np.float32)
