"""What a route works with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeVar

from fastapi import Request

from foveate.app.api.downloads import with_weights
from foveate.app.api.links import Links
from foveate.app.api.observing import Metrics
from foveate.app.api.pool import Pool
from foveate.app.services.installation import Installation
from foveate.app.services.pictures import Link

T = TypeVar("T")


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


async def on_core(request: Request, work: Callable[[], T]) -> T:
    """Do a request's computing when a core is free, and when the weights that it needs are there."""
    return await with_weights(request, lambda: pool(request).run(work))
