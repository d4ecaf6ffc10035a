"""What the commands ask of `foveate.Client`, done in this process on the data folder instead."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from foveate.app import library, schemas, sources
from foveate.app.batches import attempt
from foveate.app.results import Result
from foveate.app.schemas import JobResult
from foveate.app.services import examples, labels, registry, training
from foveate.app.services.guard import Guard
from foveate.app.services.installation import Installation
from foveate.app.services.models import checked_model
from foveate.app.services.uploads import archive_limits
from foveate.app.settings import Settings
from foveate.app.sources import File, Objects, checked
from foveate.app.storage import tables
from foveate.core.datasets.archive import Archive
from foveate.core.errors import InvalidInput
from foveate.core.progress import Progress, silent, span


class Local:
    """Only what stores something makes the data folder. `progress` is for calls that take none."""

    BATCH = 1

    def __init__(self, progress: Progress = silent) -> None:
        self._settings, self._progress = Settings.load(), progress
        self._loaded: dict[str, library.Model] = {}

    def default_model(self) -> str:
        return registry.default_model(self._settings)

    def labels(self, model: str) -> list[str]:
        return list(self._model(model).labels)

    def detect_batch(self, images: Sequence[File], model: str, **options: Any) -> list[Result | InvalidInput]:
        return [attempt(self._model(model).detect, image, **options) for image in images]

    def find(self, image: File, marks: Objects, **options: Any) -> Result:
        return library.find(image, marks, **options)

    def look_alikes(self, model: str) -> list[schemas.LookAlike]:
        return library.load(model).look_alikes

    def classify(self, image: File, model: str) -> schemas.ClassifyResult:
        return self._model(model).classify(image)

    def train(self, name: str, dataset: Path | None, *, progress: Progress, **given: Any) -> JobResult:
        options, imported = checked(schemas.TrainOptions, **given), None
        training.check(options, has_dataset=dataset is not None)
        with Installation(self._settings) as installation:
            installation.models.require_changeable(name)
            guard = Guard(installation.store, tables.models, name)
            progress = guard.watching(progress)
            if dataset:
                with library.open_dataset(dataset, self._settings, progress, partial=options.partial) as read:
                    storing = span(progress, library.READING_FRACTION, library.READING_FRACTION)
                    imported = installation.examples.import_dataset(name, read, storing, guard.check)
            elif name not in {model.name for model in installation.models.all().models}:
                raise InvalidInput(f"The model {name!r} has no examples. Give a folder or zip of them.")
            learning = span(progress, library.READING_FRACTION, 1)
            made = installation.training.run(name, options, learning, guard.check)
        about = made.model_dump(include={"version", "preset", "reason", "evaluation"})
        return JobResult(model=name, imported=imported, **about)

    def evaluate(self, model: str, dataset: Path, *, progress: Progress) -> JobResult:
        loaded = self._model(model)
        with library.open_dataset(dataset, self._settings, progress) as read:
            scores = loaded.score(read, progress)
        about = {"model": loaded.name, "version": loaded.version, "preset": loaded.preset}
        return JobResult.model_validate(about | {"imported": examples.summary(read), "evaluation": scores})

    def models(self) -> list[schemas.ModelInfo]:
        with library.look_into(self._settings) as installation:
            return installation.models.all().models

    def model(self, name: str) -> schemas.ModelInfo:
        with library.look_into(self._settings) as installation:
            return installation.models.get(name)

    def serve_version(self, name: str, version: int) -> schemas.ModelInfo:
        with library.look_into(self._settings) as installation:
            return installation.models.serve(name, version)

    def change_labels(self, name: str, changes: Mapping[str, str | None]) -> schemas.Relabelled:
        with library.look_into(self._settings) as installation:
            return labels.change(installation.store, installation.models, name, changes)

    def examples(self, name: str, **options: Any) -> schemas.ExamplePage:
        with library.look_into(self._settings) as installation:
            return installation.examples.page(name, checked(schemas.ExampleQuery, **options))

    def download_model(self, model: str) -> bytes:
        with library.look_into(self._settings) as installation:
            return installation.registry.file(model)[1]

    def upload_model(self, name: str, file: File) -> schemas.ModelInfo:
        data = sources.file_bytes(file)
        with Installation(self._settings) as installation:
            installation.models.require_changeable(name)
            return installation.models.upload(name, checked_model(data))

    def delete_model(self, name: str) -> None:
        with library.look_into(self._settings) as installation:
            installation.models.delete(name)

    def put_collection(self, name: str, **options: str | None) -> schemas.CollectionInfo:
        with Installation(self._settings) as installation:
            wanted = checked(schemas.CollectionOptions, **options)
            info, created = installation.collections.put(name, wanted, self._progress)
            if info.model and not created:  # no worker may be running to apply a newer model
                installation.indexing.relabel(name, self._progress)
            return info

    def index(self, collection: str, images: Path, *, progress: Progress) -> JobResult:
        with (
            Archive(images, archive_limits(self._settings)) as archive,
            Installation(self._settings) as installation,
        ):
            guard = Guard(installation.store, tables.collections, collection)
            imported = installation.indexing.import_archive(collection, archive, progress, guard.check)
        return JobResult(collection=collection, imported=imported)

    def search(self, collection: str, image: File | None, **options: Any) -> list[schemas.Match]:
        query = checked(schemas.SearchQuery, **options)
        data = None if image is None else sources.file_bytes(image)
        with library.look_into(self._settings) as installation:
            return installation.search.search(collection, data, query).results

    def _model(self, model: str) -> library.Model:
        if model not in self._loaded:
            self._loaded[model] = library.load(model)
            self._loaded[model].fetch_weights(self._progress)
        return self._loaded[model]
