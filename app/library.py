"""Foveate in your own process: `load`, `train`, and the model that they return."""

import io
import logging
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image

from foveate.app import batches, schemas, sources
from foveate.app.results import Result
from foveate.app.schemas import DetectOptions, FindOptions, TrainOptions
from foveate.app.schemas.common import REFERENCE
from foveate.app.services import detection, registry
from foveate.app.services.installation import Installation
from foveate.app.services.pictures import Decoder
from foveate.app.services.registry import Served
from foveate.app.services.training import recipe
from foveate.app.services.uploads import archive_limits
from foveate.app.settings import Settings
from foveate.app.sources import DatasetLike, File, ImageLike, Objects, checked
from foveate.app.storage import database
from foveate.core import evaluation, model_file, parallel, training
from foveate.core.datasets.archive import Archive
from foveate.core.datasets.reading import Dataset, read_dataset
from foveate.core.imaging.images import Picture
from foveate.core.pretrained import weights
from foveate.core.progress import Progress, silent, span

READING_FRACTION = 0.05  # of the time of training or evaluating

log = logging.getLogger("foveate")


class Model:
    """A trained model. Any number of threads may use it at once."""

    def __init__(self, served: Served, settings: Settings) -> None:
        weights.use_folder(settings.weights_dir)
        self.name, self.version, self.preset = served.name, served.version, served.model.preset
        self.labels, self.threshold = served.model.detector.labels, served.model.detector.threshold
        self._served, self._settings, self._decoder = served, settings, Decoder(settings)

    def __repr__(self) -> str:
        return f"<Model {self.name}@{self.version}: {self.preset}, {len(self.labels)} labels>"

    @property
    def reason(self) -> str:
        """Why its preset was chosen."""
        return self._served.model.reason

    @property
    def evaluation(self) -> schemas.Evaluation:
        """Its scores on examples that were held out of training."""
        return schemas.Evaluation.model_validate(self._served.model.evaluation)

    @property
    def look_alikes(self) -> list[schemas.LookAlike]:
        """The objects without a box that it taught itself, or that spoiled its training."""
        return schemas.LookAlikes.model_validate(self._served.model).look_alikes

    def fetch_weights(self, progress: Progress = silent) -> None:
        """Download the published weights that it needs now. Otherwise its first image does, and logs it."""
        weights.fetch_for(self._served.model, progress)

    def detect(self, image: ImageLike, **given: Any) -> Result:
        """The objects in an image, most confident first.

        The options are `min_confidence`, which defaults to `threshold`, `labels`, `max_detections`, `region`,
        `min_size`, `max_size` and `zeros`.
        """
        options = checked(DetectOptions, **given)
        loaded = sources.load(image)
        with self._open(loaded) as picture:
            return Result.of(detection.detect(self._served, picture, options), image, loaded, self.labels)

    def detect_many(self, images: Iterable[ImageLike], **options: Any) -> Iterator[Result]:
        """`detect` on every core, with the results in order."""
        return batches.in_parallel(
            lambda batch: [self.detect(image, **options) for image in batch], images, 1
        )

    def classify(self, image: ImageLike) -> schemas.ClassifyResult:
        """The confidence of each label, with the whole image as one object."""
        with self._open(sources.load(image), as_whole=True) as picture:
            return detection.classify(self._served, picture)

    def attention(self, image: ImageLike) -> schemas.AttentionResult:
        """The windows that attention proposes, before they are named."""
        with self._open(sources.load(image)) as picture:
            return detection.attend(self._served, picture)

    def draw_attention(self, image: ImageLike) -> Image.Image:
        """Attention's maps, beside the image with its maxima, centroids and windows."""
        with self._open(sources.load(image)) as picture:
            return Image.open(io.BytesIO(detection.draw_attention(self._served, picture)))

    def evaluate(self, dataset: DatasetLike, *, progress: Progress = silent) -> schemas.Evaluation:
        with open_dataset(dataset, self._settings, progress) as read:
            _warn_of_skipped(read)
            return self.score(read, progress)

    def score(self, dataset: Dataset, progress: Progress = silent) -> schemas.Evaluation:
        scores = evaluation.score(
            self._served.model.detector, dataset.examples, span(progress, READING_FRACTION, 1)
        )
        return schemas.Evaluation.model_validate(scores)

    @contextmanager
    def _open(self, image: bytes | Picture, *, as_whole: bool = False) -> Iterator[Picture]:
        detector = self._served.model.detector
        with parallel.one_blas_thread, self._decoder.open_for(detector, image, as_whole=as_whole) as picture:
            yield picture

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `load` and the service read."""
        with sources.replacing(sources.named_as(path, model_file.SUFFIX)) as file:
            file.write(model_file.dump(self._served.model))


def load(model: File | None = None) -> Model:
    """A shipped model, `name` or `name@version` in the data folder, or a model file."""
    settings = Settings.load()
    model = registry.default_model(settings) if model is None else model
    if isinstance(model, str) and re.fullmatch(REFERENCE, model):
        pretrained = registry.find_pretrained(settings.models_dir).get(model)
        if pretrained and not (model in registry.YIELDING and _is_installed(settings)):
            return Model(pretrained.served, settings)
        with look_into(settings) as installation:
            return Model(installation.registry.get(model), settings)
    name = Path(model).stem if isinstance(model, str | os.PathLike) else "model"
    return Model(Served(name, 1, model_file.load(sources.file_bytes(model))), settings)


def find(image: ImageLike, marks: Objects, **given: Any) -> Result:
    """The objects in an image that are like a few `marks`, `[(label, xyxy), …]`.

    The options are those of `Model.detect`.
    """
    settings, options = Settings.load(), checked(FindOptions, boxes=sources.labelled_boxes(marks), **given)
    weights.use_folder(settings.weights_dir)
    loaded = sources.load(image)
    with parallel.one_blas_thread:
        return Result.of(detection.find(Decoder(settings), loaded, options), image, loaded, ())


def train(
    dataset: DatasetLike,
    *,
    preset: str = "auto",
    seed: int = 0,
    partial: bool = False,
    crops: bool | None = None,
    network: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn a model. Nothing is stored until you `save` it. What was skipped is logged as a warning."""
    settings, options = Settings.load(), checked(TrainOptions, preset=preset, seed=seed, network=network)
    weights.use_folder(settings.weights_dir)
    with open_dataset(dataset, settings, progress, partial=partial) as read:
        _warn_of_skipped(read)
        model = training.train(
            read.examples,
            recipe(options),
            seed=seed,
            crops=crops,
            progress=span(progress, READING_FRACTION, 1),
        )
    return Model(Served("model", 1, model), settings)


@contextmanager
def open_dataset(
    dataset: DatasetLike, settings: Settings, progress: Progress, *, partial: bool = False
) -> Iterator[Dataset]:
    with sources.dataset_path(dataset) as path, Archive(path, archive_limits(settings)) as archive:
        read = read_dataset(archive, span(progress, 0, READING_FRACTION))
        yield read.marked_partial() if partial else read


@contextmanager
def look_into(settings: Settings) -> Iterator[Installation]:
    """The installation; where there is none, an empty one that leaves no data folder behind."""
    with tempfile.TemporaryDirectory() as scratch:
        empty = settings.model_copy(update={"data_dir": Path(scratch)})
        with Installation(settings if _is_installed(settings) else empty) as opened:
            yield opened


def _is_installed(settings: Settings) -> bool:
    return bool(settings.database_url) or (settings.data_dir / database.FILE_NAME).exists()


def _warn_of_skipped(dataset: Dataset) -> None:
    for each in dataset.skipped:
        log.warning("%s: %s", each.file, each.reason)
