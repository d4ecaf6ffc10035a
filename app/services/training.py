"""The long work on a model: asking for it as a job, and training itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from foveate.app.schemas import ImportOptions, Job, TrainOptions, VersionInfo
from foveate.app.schemas.jobs import ACTIVE, Kind
from foveate.app.services.examples import Examples
from foveate.app.services.jobs import Jobs, Receipt, no_receipt
from foveate.app.services.models import Models
from foveate.app.services.registry import Registry
from foveate.app.services.uploads import Uploads
from foveate.app.storage.files import disk_errors
from foveate.app.storage.store import Store
from foveate.app.storage.tables import examples, jobs
from foveate.core.errors import InvalidInput, as_sentence
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes.paper import PaperRecipe


def recipe(options: TrainOptions) -> str | PaperRecipe:
    """What `foveate.core.training.train` takes as its preset."""
    if options.network is None:
        return options.preset
    if options.preset not in ("auto", "paper"):
        raise InvalidInput("Give either a preset or a network, not both.")
    try:
        return TypeAdapter(PaperRecipe).validate_python(options.network)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInput(as_sentence(first, ["network", *first["loc"]])) from error


def check(options: TrainOptions, *, has_dataset: bool) -> None:
    """Refuse options that cannot be followed, before any work is done."""
    recipe(options)
    if options.partial and not has_dataset:
        raise InvalidInput(
            "`partial` is kept with each example, so it needs the photos that it is for. "
            "Send them again with it, or set it on each stored example."
        )


@dataclass(frozen=True)
class Training:
    store: Store
    uploads: Uploads
    registry: Registry
    models: Models
    examples: Examples
    jobs: Jobs

    def run(
        self,
        name: str,
        options: TrainOptions,
        progress: Progress = silent,
        receipt: Receipt[VersionInfo] = no_receipt,
    ) -> VersionInfo:
        """Train on the stored examples in this process, and serve the new version."""
        from foveate.core.training import train  # a server never needs what it imports

        with self.store.reading() as connection:
            model_id = self.models.find(connection, name).id
        with (
            disk_errors(),
            self.store.cache.exclusive(
                model_id, lambda: progress(0, "waiting for another training")
            ) as cache,
            self.uploads.spool() as scratch,
        ):
            stored = self.examples.load(name, scratch, span(progress, 0, 0.02))
            model = train(
                stored,
                recipe(options),
                seed=options.seed,
                progress=span(progress, 0.02, 0.99),
                cache=cache,
                fresh=options.fresh,
                crops=options.crops,
            )
            return self.models.publish(name, model, receipt)

    def train(self, name: str, options: TrainOptions, dataset: Path | None = None) -> Job:
        check(options, has_dataset=dataset is not None)
        return self._submit("train", name, options.model_dump(), dataset)

    def import_examples(self, name: str, dataset: Path, options: ImportOptions | None = None) -> Job:
        return self._submit("import", name, options.model_dump() if options else {}, dataset)

    def evaluate(self, reference: str, dataset: Path) -> Job:
        """The version is the one that serves now, whatever serves when the job runs."""
        served = self.registry.get(reference, fresh=True)
        with self.uploads.keeping(dataset) as (connection, key):
            return self.jobs.submit(
                connection, "evaluate", None, served.name, {"version": served.version}, key
            )

    def _submit(self, kind: Kind, name: str, options: dict[str, Any], dataset: Path | None) -> Job:
        self.models.require_changeable(name)
        with self.uploads.keeping(dataset) as (connection, key):
            model = self.models.lock(connection, name, create=True)
            stored = sa.exists().where(examples.c.model == model.id)
            coming = sa.exists().where(jobs.c.owner == model.id, jobs.c.state.in_(ACTIVE))
            if key is None and not connection.scalar(sa.select(stored | coming)):
                raise InvalidInput(
                    f"The model {name!r} has no examples. Send a zip of them, or add some first."
                )
            return self.jobs.submit(connection, kind, model.id, name, options, key)
