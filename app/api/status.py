"""Liveness, readiness and metrics."""

import logging

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from foveate.app.api import traits
from foveate.app.api.context import context, services
from foveate.app.jobs.heartbeat import count_workers
from foveate.core.errors import Unavailable

router = APIRouter(tags=["Status"])


@router.get("/health")
async def health() -> dict[str, str]:
    """Answers as long as the process runs, however busy it is."""
    return {"status": "ok"}


@router.get("/ready")
def ready(request: Request) -> dict[str, str]:
    """Answers once the pretrained models are loaded, and as long as the database does.

    It fails too while the server's own worker cannot start, unless another worker runs the jobs.
    """
    installation = services(request)
    try:
        workers = count_workers(installation.settings, installation.store.database)
    except Unavailable as error:  # its words may name hosts and roles, and this route needs no key
        logging.getLogger(__name__).warning("%s", error)
        raise Unavailable("The database does not answer. The server's log has more.") from error
    failed = getattr(request.app.state, "worker_failed", None)  # only `foveate serve` has a worker
    if failed and failed.is_set() and not workers:
        raise Unavailable("The worker cannot start, so no job runs. The server's log has more.")
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
@traits.reads
def metrics(request: Request) -> Response:
    """In Prometheus's format."""
    return Response(generate_latest(context(request).metrics.registry), media_type=CONTENT_TYPE_LATEST)
