"""Precision, recall and average precision, each with its confidence interval."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foveate.core.arrays import Indices
from foveate.core.evaluation import intervals

RECALL_STEPS = np.linspace(0, 1, 101)  # COCO's
MIN_GROUPS = 5  # with fewer, a standard error is itself mostly luck

Proportion = Annotated[float, Field(ge=0, le=1)]
Interval = tuple[Proportion, Proportion]
"""The lowest and highest value that a score is likely to have on many more such examples, at 95%."""


@dataclass(frozen=True)
class Scores:
    """One label's scores. Precision is None without detections, and the others without objects.

    An interval is None where its score is, and in a model file of format 1.
    """

    precision: Proportion | None
    recall: Proportion | None
    ap50: Proportion | None
    objects: int
    detections: int
    precision_interval: Interval | None = None
    recall_interval: Interval | None = None
    ap50_interval: Interval | None = None


@dataclass(frozen=True, eq=False)
class Tally:
    """One label's detections, most confident first, and its objects, each with the group of its image.

    A detection `is_shown` if it reaches the threshold. Average precision counts the others too.
    """

    is_right: NDArray[np.bool_]
    is_shown: NDArray[np.bool_]
    groups: Indices
    object_groups: Indices

    def without(self, group: int) -> Tally:
        kept = self.groups != group
        return Tally(
            self.is_right[kept],
            self.is_shown[kept],
            self.groups[kept],
            self.object_groups[self.object_groups != group],
        )


def scores(tallies: Sequence[Tally], repeats: float = 1) -> Scores:
    """Precision and recall over the objects of all `tallies`, and the mean of their average precisions.

    `repeats` says how many times each object was shown, which must not narrow the intervals.
    """
    object_groups = [group for tally in tallies for group in tally.object_groups.tolist()]
    shown_groups = [group for tally in tallies for group in tally.groups[tally.is_shown].tolist()]

    def estimate(
        metric: Callable[[Sequence[Tally]], float | None], groups: list[int]
    ) -> tuple[float | None, Interval | None]:
        if (score := metric(tallies)) is None:
            return None, None
        replicates = (metric([tally.without(group) for tally in tallies]) for group in sorted(set(groups)))
        defined = [each for each in replicates if each is not None]
        return score, intervals.interval(score, defined, len(groups) / repeats)

    precision, precision_interval = estimate(_precision, shown_groups)
    recall, recall_interval = estimate(_recall, object_groups)
    ap50, ap50_interval = estimate(_mean_average_precision, object_groups)
    return Scores(
        precision,
        recall,
        ap50,
        len(object_groups),
        len(shown_groups),
        precision_interval,
        recall_interval,
        ap50_interval,
    )


def ap50_gain(ours: Sequence[Tally], theirs: Sequence[Tally]) -> tuple[float, float]:
    """How far one detector's AP50 is above another's on the same images, and the standard error of that.

    The jackknife leaves each group out of both, so the luck of a hard or an easy image cancels.
    """

    def gain(group: int | None) -> float:
        left = ([t if group is None else t.without(group) for t in each] for each in (ours, theirs))
        own, other = (_mean_average_precision(each) or 0 for each in left)
        return own - other

    groups = {group for tally in (*ours, *theirs) for group in tally.object_groups.tolist()}
    if len(groups) < MIN_GROUPS:
        return gain(None), math.inf
    return gain(None), math.sqrt((len(groups) - 1) * np.var([gain(group) for group in sorted(groups)]))


def average_precision(right: NDArray[np.bool_], objects: int) -> float:
    """COCO's 101-point average precision, from verdicts in order of confidence."""
    hits = np.cumsum(right)
    best_from_here = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return float(np.append(best_from_here, 0)[np.searchsorted(hits / objects, RECALL_STEPS)].mean())


def ratio(part: float, whole: int) -> float | None:
    """A fraction from 0 to 1, or None if there is nothing to take it of."""
    return min(float(part) / whole, 1.0) if whole else None


def _precision(tallies: Sequence[Tally]) -> float | None:
    return ratio(_hits(tallies), sum(int(tally.is_shown.sum()) for tally in tallies))


def _recall(tallies: Sequence[Tally]) -> float | None:
    return ratio(_hits(tallies), sum(len(tally.object_groups) for tally in tallies))


def _mean_average_precision(tallies: Sequence[Tally]) -> float | None:
    each = [average_precision(t.is_right, len(t.object_groups)) for t in tallies if len(t.object_groups)]
    return ratio(sum(each), len(each))


def _hits(tallies: Sequence[Tally]) -> int:
    return sum(int(tally.is_right[tally.is_shown].sum()) for tally in tallies)
