"""What a route works with."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Self

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from foveate.app.api.downloads import with_weights
from foveate.app.api.hangups import while_connected
from foveate.app.api.links import Links
from foveate.app.api.observing import Metrics
from foveate.app.api.pool import Pool
from foveate.app.services.installation import Installation
from foveate.app.services.pictures import Link
from foveate.app.services.registry import Served


@dataclass(frozen=True)
class Context:
    installation: Installation
    pool: Pool
    links: Links
    metrics: Metrics

    @classmethod
    def of(cls, installation: Installation) -> Self:
        pool = Pool(installation.settings.max_waiting)
        return cls(installation, pool, Links(installation), Metrics(installation, pool))


# Plain functions, because each `Depends` would add tens of microseconds to a request.
def context(request: Request) -> Context:
    found: Context = request.app.state.context
    return found


def services(request: Request) -> Installation:
    return context(request).installation


def pool(request: Request) -> Pool:
    return context(request).pool


def link(request: Request) -> Link:
    return context(request).links.under(str(request.base_url))


async def on_core[T](request: Request, work: Callable[[], T], *traits: Hashable) -> T:
    """Do a request's computing, when a core is free and its weights are there, unless its client leaves.

    Its route, its resource, the size of its body and the `traits` tell the pool how long it may take.
    """
    size = size_class(int(request.headers.get("content-length", 0)))
    kind = request.scope["route"].path, request.path_params.get("name"), size, *traits
    async with while_connected(request):
        return await with_weights(request, lambda: pool(request).run(work, kind))


def size_class(byte_count: int) -> int:
    return byte_count.bit_length()


async def find_model(request: Request, reference: str | None) -> Served:
    """Most often from memory. Asking the database, or loading a file, takes no core's thread."""
    registry = services(request).registry
    reference = reference or registry.default
    return registry.at_hand(reference) or await run_in_threadpool(registry.get, reference)
