"""Liveness, readiness and metrics."""

import logging

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from foveate.app.api.context import context, services
from foveate.core.errors import Unavailable

router = APIRouter(tags=["Status"])


@router.get("/health")
async def health() -> dict[str, str]:
    """Answers as long as the process runs, however busy it is."""
    return {"status": "ok"}


@router.get("/ready")
def ready(request: Request) -> dict[str, str]:
    """Answers once the pretrained models are loaded, and as long as the database does."""
    try:
        with services(request).store.reading() as connection:
            connection.execute(sa.select(1))
    except Unavailable as error:  # its words may name hosts and roles, and this route needs no key
        logging.getLogger(__name__).warning("%s", error)
        raise Unavailable("The database does not answer. The server's log has more.") from error
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """In Prometheus's format."""
    return Response(generate_latest(context(request).metrics.registry), media_type=CONTENT_TYPE_LATEST)
