"""All the services of one installation. The server, the worker and the command line each open one."""

from typing import Self

from foveate.app.services.collections import Collections
from foveate.app.services.deletion import Deletion
from foveate.app.services.examples import Examples
from foveate.app.services.indexing import Indexing
from foveate.app.services.jobs import Jobs
from foveate.app.services.models import Models
from foveate.app.services.pictures import Decoder
from foveate.app.services.registry import Registry
from foveate.app.services.search import Search
from foveate.app.services.training import Training
from foveate.app.services.uploads import Uploads
from foveate.app.settings import Settings
from foveate.app.storage.matrix_index import MatrixIndex
from foveate.app.storage.pgvector_index import PgvectorIndex
from foveate.app.storage.store import Store
from foveate.app.storage.vectors import VectorIndex
from foveate.core.pretrained import weights


class Installation:
    """Opening one creates its data folder and database, if they are not there."""

    def __init__(self, settings: Settings) -> None:
        weights.use_folder(settings.weights_dir)
        self.settings = settings
        self.store = store = Store(settings)
        self.index: VectorIndex = (
            MatrixIndex(settings.max_vector_bytes) if store.database.embedded else PgvectorIndex()
        )
        self.decoder = Decoder(settings)
        self.uploads = Uploads(settings, store)
        self.jobs = Jobs(store)
        self.deletion = Deletion(store, self.index, self.jobs)
        self.registry = Registry(settings, store)
        self.models = Models(store, self.registry, self.jobs, self.deletion)
        self.examples = Examples(settings, store, self.models)
        self.training = Training(store, self.uploads, self.registry, self.models, self.examples, self.jobs)
        self.collections = Collections(
            store, self.index, self.uploads, self.registry, self.jobs, self.deletion
        )
        self.indexing = Indexing(store, self.decoder, self.registry, self.jobs)
        self.search = Search(store, self.index, self.decoder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.store.database.close()
