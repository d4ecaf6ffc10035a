"""The system of the 2018 paper, and any other that is built from the same parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, ClassVar

import cv2
import numpy as np
from pydantic import ConfigDict, Field, with_config

from foveate.core import boxes, sampling
from foveate.core.arrays import Indices, Pixels
from foveate.core.attention.saliency import Saliency
from foveate.core.classifiers import coupled_knn
from foveate.core.classifiers.coupled_knn import CoupledKnn, Neighbours, Samples
from foveate.core.detector import Detector
from foveate.core.errors import InvalidInput
from foveate.core.examples import Example
from foveate.core.htm import architecture
from foveate.core.htm.architecture import LevelPlan
from foveate.core.htm.network import MAX_LEVELS, WINDOW, Sensor, require_tree
from foveate.core.htm.parallel import BATCH, MAX_NETWORKS, ParallelNetworks, cut_window
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes.feature_cache import FeatureCache
from foveate.core.sensors.colour import ColourPatches
from foveate.core.sensors.edges import Canny
from foveate.core.sensors.texture import Gld

MAX_WINDOWS = 6000  # kept of a larger set, evenly from each label: 300 MB of pixels
MAX_SEPARATE_CENTRES = 16_384  # in all nodes of a level, which bounds the time to learn and the file
MAX_PATTERN_VALUES = 2**15  # that a level receives from the one below, for one window
OPAQUE = 16  # the alpha above which a pixel belongs to a cut-out
SCALE_SAMPLE = 64  # windows from which the range of the beliefs is taken


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class PaperRecipe:
    """One HTM network of `levels` for each of `sensors`, and a vote of `neighbours` from each.

    The defaults are the 2018 paper's system.
    """

    sensors: Annotated[tuple[Sensor, ...], Field(min_length=1, max_length=MAX_NETWORKS)] = (
        Canny(),
        Gld(),
        ColourPatches(space="lab"),
    )
    levels: Annotated[tuple[LevelPlan, ...], Field(min_length=1, max_length=MAX_LEVELS)] = (LevelPlan(),)
    neighbours: Neighbours = 2
    max_folds: ClassVar[int] = 3

    def __post_init__(self) -> None:
        require_tree([level.grid for level in self.levels])
        for level in self.levels:
            if not level.shared and level.grid**2 * level.centres > MAX_SEPARATE_CENTRES:
                raise ValueError(f"separate nodes may have {MAX_SEPARATE_CENTRES} centres in all, in a level")
            if level.grid**2 * level.groups > MAX_PATTERN_VALUES:
                raise ValueError(f"a level's grid² × groups may be at most {MAX_PATTERN_VALUES}")

    def learn(
        self,
        examples: Sequence[Example],
        labels: tuple[str, ...],
        rng: np.random.Generator,
        progress: Progress = silent,
        start: Detector | None = None,
        features: FeatureCache | None = None,
    ) -> Detector:
        """Learn from cut-outs, labelled windows and the boxes of photos. Negative examples have no use.

        Nothing of `start` or `features` is used: the result depends on the examples and `rng` alone.
        """
        dimensions = len(self.sensors) * self.levels[-1].grid ** 2 * self.levels[-1].groups
        limit = min(MAX_WINDOWS, coupled_knn.MAX_VALUES // dimensions)
        windows, label_ids = training_windows(examples, labels, limit, rng, span(progress, 0, 0.15))
        return self.learn_windows(windows, label_ids, labels, rng, span(progress, 0.15, 1))

    def learn_windows(
        self,
        windows: Pixels,
        label_ids: Indices,
        labels: tuple[str, ...],
        rng: np.random.Generator,
        progress: Progress = silent,
    ) -> Detector:
        """Learn from windows `(n, 128, 128, 3)`, whose `label_ids` index `labels`."""
        memory = self.learn_memory(windows, rng, span(progress, 0, 0.4))
        classifier = self.learn_classifier(memory, windows, label_ids, len(labels), span(progress, 0.4, 1))
        return Detector(labels, Saliency(), memory, classifier, threshold=0)

    def learn_memory(
        self, windows: Pixels, rng: np.random.Generator, progress: Progress = silent
    ) -> ParallelNetworks:
        """Each network learns alone, from the same windows."""
        fraction = 1 / len(self.sensors)
        networks = (
            architecture.learn(
                sensor, self.levels, windows, rng, span(progress, i * fraction, (i + 1) * fraction)
            )
            for i, sensor in enumerate(self.sensors)
        )
        return ParallelNetworks(tuple(networks))

    def learn_classifier(
        self,
        memory: ParallelNetworks,
        windows: Pixels,
        label_ids: Indices,
        labels: int,
        progress: Progress = silent,
    ) -> CoupledKnn:
        """Store each network's belief vectors of the training windows."""
        sample = windows[:: -(-len(windows) // SCALE_SAMPLE)]
        peaks = np.max([[part.max() for part in memory.infer(window[None])] for window in sample], axis=0)
        steps = [float(peak) / coupled_knn.STEPS for peak in peaks]
        tables = [np.empty((len(windows), network.dimensions), np.uint8) for network in memory.networks]
        for start in range(0, len(windows), BATCH):
            progress(start / len(windows), "remembering")
            batch = slice(start, start + BATCH)
            for table, beliefs, step in zip(tables, memory.infer(windows[batch]), steps, strict=True):
                table[batch] = coupled_knn.quantise(beliefs, step)
        return CoupledKnn(
            tuple(map(Samples.of, tables, steps, strict=True)), label_ids, labels, self.neighbours
        )


def training_windows(
    examples: Sequence[Example],
    labels: tuple[str, ...],
    limit: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> tuple[Pixels, Indices]:
    """A 128² window and a label for each labelled object, or for `limit` of them."""
    ids = {label: i for i, label in enumerate(labels)}
    label_ids = np.array([ids.get(label, -1) for example in examples for label in example.labels], np.int64)
    by_label = (rng.permutation(np.flatnonzero(label_ids == i)) for i in range(len(labels)))
    kept = np.isin(np.arange(len(label_ids)), list(islice(sampling.round_robin(by_label), limit)))
    if not kept.any():
        raise InvalidInput("There is no labelled object to learn from. Add examples with a label.")

    windows = np.empty((kept.sum(), WINDOW, WINDOW, 3), np.uint8)
    done = 0
    masks = np.split(kept, np.cumsum([len(example.labels) for example in examples])[:-1])
    for example, wanted in zip(examples, masks, strict=True):
        progress(done / len(windows), "reading")
        for window in _windows_of(example, np.flatnonzero(wanted)):
            windows[done] = window
            done += 1
    return windows, label_ids[kept]


def _windows_of(example: Example, objects: Indices) -> Iterator[Pixels]:
    if not len(objects):
        return
    picture = example.picture()
    if example.kind == "photo":
        # As attention will show it: at its own size and among its surroundings, unless it is too large.
        xyxy = example.xyxy[objects]
        sides = np.maximum(boxes.extents(xyxy).max(1, keepdims=True), WINDOW)
        yield from (cut_window(picture.rgb, box) for box in boxes.around(boxes.centres(xyxy), sides))
        return
    x, y, width, height = 0, 0, picture.rgb.shape[1], picture.rgb.shape[0]
    if example.kind == "cutout" and picture.alpha is not None and picture.alpha.max() > OPAQUE:
        x, y, width, height = cv2.boundingRect((picture.alpha > OPAQUE).astype(np.uint8))
    yield cut_window(picture.rgb, boxes.as_boxes([x, y, x + width, y + height])[0])
