"""A client for the service, with the same typed results as a model in your own process."""

import io
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import httpx
from PIL import Image
from pydantic import BaseModel, ValidationError

from foveate.app import batches, schemas, sources, wire
from foveate.app.connection import Connection, refusal
from foveate.app.results import Result
from foveate.app.schemas import Job, JobResult
from foveate.app.schemas.detection import MODEL_DIGEST
from foveate.app.sources import DatasetLike, File, ImageLike, Objects, checked
from foveate.core.errors import FoveateError, InvalidInput, NotFound, TooLarge, Unavailable
from foveate.core.imaging.images import Picture
from foveate.core.progress import Progress, silent

DEFAULT_URL = "http://127.0.0.1:8000"
POLL_SECONDS = 0.2


class JobFailed(FoveateError):
    """A job failed or was cancelled."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.error or f"The job was {job.state}.")
        self.job = job


class Client:
    """Any number of threads may share one. `patience` is how long to wait for a busy server, in seconds.

    While the server downloads weights, a call waits and reports to `progress`, or else to the log.
    """

    BATCH = 8  # images in a request of `detect_many`, among which its cost is shared

    def __init__(
        self,
        url: str = DEFAULT_URL,
        key: str | None = None,
        *,
        timeout: float = 300,
        patience: float = 60,
        progress: Progress = silent,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise InvalidInput(f"A server's address begins with http:// or https://, as {DEFAULT_URL} does.")
        headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
        try:
            http = httpx.Client(
                base_url=f"{url.rstrip('/')}/v1/", headers=headers, timeout=timeout, transport=transport
            )
        except httpx.InvalidURL as error:
            raise InvalidInput(f"The server's address is not valid: {error}.") from error
        except ValueError as error:  # its message would show the proxy's password
            raise InvalidInput(
                "A proxy's address begins with http://, https:// or socks5://. "
                "Correct ALL_PROXY, HTTP_PROXY or HTTPS_PROXY."
            ) from error
        self._connection = Connection(http, patience, progress)
        self._labels: dict[tuple[str, str | None], list[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    # Asking a model

    def detect(self, image: ImageLike, model: str | None = None, **options: Any) -> Result:
        """`options` are those of `Model.detect`."""
        query = wire.query(checked(schemas.DetectOptions, **options), model=model)
        loaded = sources.load(image)
        reply = self._connection.send("POST", "detect", sources.as_file(loaded), params=query)
        return self._result(_parsed(schemas.DetectResult, reply), reply, image, loaded)

    def detect_many(
        self, images: Iterable[ImageLike], model: str | None = None, **options: Any
    ) -> Iterator[Result]:
        """Results in order. A few batches are under way at once, which keeps the server busy."""
        outcomes = batches.in_parallel(
            lambda batch: self.detect_batch(batch, model, **options), images, self.BATCH
        )
        return map(batches.unwrap, outcomes)

    def detect_batch(
        self, images: Sequence[ImageLike], model: str | None = None, **options: Any
    ) -> list[Result | InvalidInput]:
        """One request for several images. A bad image has its error in the place of its result."""
        query = wire.query(checked(schemas.DetectOptions, **options), model=model)
        loaded = [batches.attempt(sources.load, image) for image in images]
        files = [("image", sources.as_file(each)) for each in loaded if not isinstance(each, InvalidInput)]
        if not files:
            return [each for each in loaded if isinstance(each, InvalidInput)]
        try:
            reply = self._connection.send("POST", "detect/batch", files=files, params=query)
        except TooLarge:  # for the server's limits on a batch, which single images may still be within
            return [
                e if isinstance(e, InvalidInput) else batches.attempt(self.detect, e, model, **options)
                for e in loaded
            ]
        items = _parsed(schemas.BatchResult, reply).results
        outcomes: list[Result | InvalidInput] = []
        for image, each in zip(images, loaded, strict=True):
            if isinstance(each, InvalidInput):
                outcomes.append(each)
            elif result := (item := items.pop(0)).result:
                outcomes.append(self._result(result, reply, image, each))
            else:
                outcomes.append(refusal(item.error))
        return outcomes

    def find(self, image: ImageLike, marks: Objects, **options: Any) -> Result:
        """The objects that are like a few `marks`, `[(label, xyxy), …]`. `options` are those of `detect`."""
        query, loaded = wire.query(checked(schemas.DetectOptions, **options)), sources.load(image)
        form = {
            "data": {"boxes": json.dumps(wire.annotation(marks)["boxes"])},
            "files": {"image": sources.as_file(loaded)},
        }
        found = self._call(schemas.DetectResult, "POST", "find", None, params=query, **form)
        return Result.of(found, image, loaded, ())

    def classify(self, image: ImageLike, model: str | None = None) -> schemas.ClassifyResult:
        return self._call(
            schemas.ClassifyResult, "POST", "classify", wire.image(image), params=wire.query(model=model)
        )

    def attention(self, image: ImageLike, model: str | None = None) -> schemas.AttentionResult:
        return self._call(
            schemas.AttentionResult, "POST", "attention", wire.image(image), params=wire.query(model=model)
        )

    def draw_attention(self, image: ImageLike, model: str | None = None) -> Image.Image:
        reply = self._connection.send(
            "POST", "attention", wire.image(image), params=wire.query(model=model, format="png")
        )
        return Image.open(io.BytesIO(reply.content))

    # Models

    def models(self) -> list[schemas.ModelInfo]:
        found: list[schemas.ModelInfo] = []
        while True:
            page = self._call(schemas.ModelList, "GET", "models", params={"offset": len(found)})
            found += page.models
            if len(found) >= page.total:
                return found

    def default_model(self) -> str:
        """The model of a call that names none."""
        return self._call(schemas.ModelList, "GET", "models", params={"limit": 1}).default

    def model(self, name: str) -> schemas.ModelInfo:
        return self._call(schemas.ModelInfo, "GET", wire.path("models", name))

    def labels(self, model: str) -> list[str]:
        """The labels of `name` or `name@version`."""
        name, _, number = model.partition("@")
        info = self.model(name)
        for version in info.versions:
            if str(version.version) == (number or str(info.version)):
                return version.labels
        raise NotFound(f"The model {name!r} has no version {number or 'yet'}. Look its versions up.")

    def train(
        self, name: str, dataset: DatasetLike | None = None, *, progress: Progress = silent, **options: Any
    ) -> JobResult:
        """Add `dataset` to the model's examples, train a version on them all, and wait for it."""
        return self._finish(self.start_training(name, dataset, **options), progress)

    def start_training(self, name: str, dataset: DatasetLike | None = None, **options: Any) -> Job:
        """`options` are `preset`, `seed`, `fresh`, `partial`, `crops` and `network`."""
        query = wire.query(checked(schemas.TrainOptions, **options))
        return self._start(wire.path("models", name, "train"), dataset, params=query)

    def evaluate(self, model: str, dataset: DatasetLike, *, progress: Progress = silent) -> JobResult:
        return self._finish(self._start(wire.path("models", model, "evaluate"), dataset), progress)

    def look_alikes(self, model: str) -> list[schemas.LookAlike]:
        """The objects without a box that `name` or `name@version` taught itself, or that spoiled it."""
        return self._call(schemas.LookAlikes, "GET", wire.path("models", model, "look-alikes")).look_alikes

    def serve_version(self, name: str, version: int) -> schemas.ModelInfo:
        return self._call(schemas.ModelInfo, "PATCH", wire.path("models", name), json={"version": version})

    def download_model(self, model: str) -> bytes:
        """The file of `name` or `name@version`, which `foveate.load` takes."""
        return self._connection.send("GET", wire.path("models", model, "file")).content

    def upload_model(self, name: str, file: File) -> schemas.ModelInfo:
        return self._call(
            schemas.ModelInfo, "PUT", wire.path("models", name, "file"), sources.file_bytes(file)
        )

    def delete_model(self, name: str) -> None:
        self._connection.send("DELETE", wire.path("models", name))

    # Examples

    def import_examples(
        self, name: str, dataset: DatasetLike, *, partial: bool = False, progress: Progress = silent
    ) -> JobResult:
        query = wire.query(schemas.ImportOptions(partial=partial))
        job = self._start(wire.path("models", name, "examples", "import"), dataset, params=query)
        return self._finish(job, progress)

    def export_examples(self, name: str, path: str | os.PathLike[str], format: str = "coco") -> None:
        """Write them as a zip of `coco`, `yolo` or `voc` labels."""
        query = wire.query(checked(schemas.ExportOptions, format=format))
        self._connection.download(
            wire.path("models", name, "examples", "export"), sources.named_as(path, ".zip"), params=query
        )

    def examples(self, name: str, **options: Any) -> schemas.ExamplePage:
        """`options` are `label`, `unlabelled`, `limit` and `offset`."""
        query = wire.query(checked(schemas.ExampleQuery, **options))
        return self._call(schemas.ExamplePage, "GET", wire.path("models", name, "examples"), params=query)

    def add_example(
        self, name: str, image: ImageLike, labels: str | Objects | None = None, *, partial: bool | None = None
    ) -> schemas.ExampleInfo:
        """`labels` is one for the whole image, or `[(label, xyxy), …]`, which is empty for a negative.

        Without any, the photo waits for them.
        """
        given = wire.annotation(labels, partial)
        fields = {k: v if k == "label" else json.dumps(v) for k, v in given.items()}
        file = Path(image).name if isinstance(image, str | os.PathLike) else "image", wire.image(image)
        path = wire.path("models", name, "examples")
        return self._call(schemas.ExampleInfo, "POST", path, data=fields, files={"image": file})

    def correct_example(
        self, name: str, id: str, labels: str | Objects, *, partial: bool | None = None
    ) -> schemas.ExampleInfo:
        path = wire.path("models", name, "examples", id)
        return self._call(schemas.ExampleInfo, "PUT", path, json=wire.annotation(labels, partial))

    def change_labels(self, name: str, changes: Mapping[str, str | None]) -> schemas.Relabelled:
        """Rename or merge labels in all examples, or with None remove them."""
        return self._call(
            schemas.Relabelled, "PATCH", wire.path("models", name, "labels"), json=dict(changes)
        )

    def delete_example(self, name: str, id: str) -> None:
        self._connection.send("DELETE", wire.path("models", name, "examples", id))

    # Collections

    def collections(self) -> list[schemas.CollectionInfo]:
        return self._call(schemas.CollectionList, "GET", "collections").collections

    def put_collection(self, name: str, **options: str | None) -> schemas.CollectionInfo:
        """Make one, or change its model. `options` are `descriptor` and `model`."""
        body = {k: v for k, v in options.items() if v is not None or k == "model"}
        return self._call(schemas.CollectionInfo, "PUT", wire.path("collections", name), json=body)

    def delete_collection(self, name: str) -> None:
        self._connection.send("DELETE", wire.path("collections", name))

    def index(
        self, collection: str, images: str | os.PathLike[str] | bytes, *, progress: Progress = silent
    ) -> JobResult:
        """Add a zip or a folder of images. Each id is the image's path in it."""
        return self._finish(self._start(wire.path("collections", collection, "import"), images), progress)

    def put_image(
        self, collection: str, id: str, image: ImageLike, metadata: Mapping[str, Any] | None = None
    ) -> None:
        path = wire.path("collections", collection, "images", id)
        fields = {"metadata": json.dumps(metadata or {})}
        self._connection.send("PUT", path, data=fields, files={"image": wire.image(image)})

    def image(self, collection: str, id: str) -> schemas.ImageInfo:
        return self._call(schemas.ImageInfo, "GET", wire.path("collections", collection, "images", id))

    def images(self, collection: str, **options: Any) -> schemas.ImagePage:
        """`options` are `label`, `where`, `limit` and `offset`."""
        query = wire.query(checked(schemas.ImageQuery, **options))
        return self._call(
            schemas.ImagePage, "GET", wire.path("collections", collection, "images"), params=query
        )

    def delete_image(self, collection: str, id: str) -> None:
        self._connection.send("DELETE", wire.path("collections", collection, "images", id))

    def search(self, collection: str, image: ImageLike | None = None, **options: Any) -> list[schemas.Match]:
        """By an image or a stored `id`; also takes `region`, `min_score` and the options of `images`."""
        query = wire.query(checked(schemas.SearchQuery, **options))
        body = None if image is None else wire.image(image)
        path = wire.path("collections", collection, "search")
        return self._call(schemas.SearchResult, "POST", path, body, params=query).results

    # Jobs

    def jobs(self) -> list[Job]:
        return self._call(schemas.JobList, "GET", "jobs").jobs

    def job(self, id: str) -> Job:
        return self._call(Job, "GET", wire.path("jobs", id))

    def cancel(self, id: str) -> Job:
        return self._call(Job, "POST", wire.path("jobs", id, "cancel"))

    def wait(self, job: Job, progress: Progress = silent) -> JobResult:
        """The job's result, or `JobFailed`. Jobs outlast a restart of the server, and so does this."""
        heard = time.monotonic()
        while job.active:
            progress(job.progress, job.stage)
            time.sleep(POLL_SECONDS)
            try:
                job, heard = self.job(job.id), time.monotonic()
            except Unavailable:
                if time.monotonic() - heard > self._connection.patience:
                    raise
        if job.state != "succeeded":
            raise JobFailed(job)
        return job.result or JobResult()

    def _finish(self, job: Job, progress: Progress) -> JobResult:
        """Ctrl-C stops the work too, as it would in this process."""
        try:
            return self.wait(job, progress)
        except KeyboardInterrupt:
            with suppress(FoveateError):
                self.cancel(job.id)
            raise

    def _start(self, path: str, dataset: DatasetLike | None, **request: Any) -> Job:
        if dataset is None:
            return self._call(Job, "POST", path, **request)
        with wire.zipped(dataset) as file:
            return self._call(Job, "POST", path, file, **request)

    def _result(
        self, found: schemas.DetectResult, reply: httpx.Response, image: ImageLike, loaded: bytes | Picture
    ) -> Result:
        # All of the model's labels, so that colours and class ids never change. A name may be used again.
        key = version, _ = f"{found.model}@{found.version}", reply.headers.get(MODEL_DIGEST)
        if key not in self._labels:
            self._labels[key] = self.labels(version)
        return Result.of(found, image, loaded, self._labels[key])

    def _call[R: BaseModel](
        self, kind: type[R], method: str, path: str, body: bytes | Path | None = None, **request: Any
    ) -> R:
        return _parsed(kind, self._connection.send(method, path, body, **request))


def _parsed[R: BaseModel](kind: type[R], reply: httpx.Response) -> R:
    try:
        return kind.model_validate_json(reply.content)
    except ValidationError as error:
        raise FoveateError("The reply is not one of Foveate's. Check the server's address.") from error
