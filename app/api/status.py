"""Liveness, readiness and metrics."""

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from foveate.app.api.context import context, services

router = APIRouter(tags=["Status"])


@router.get("/health")
async def health() -> dict[str, str]:
    """Answers as long as the process runs, however busy it is."""
    return {"status": "ok"}


@router.get("/ready")
def ready(request: Request) -> dict[str, str]:
    """Answers once the pretrained models are loaded, and as long as the database does."""
    with services(request).store.reading() as connection:
        connection.execute(sa.select(1))
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """In Prometheus's format."""
    return Response(generate_latest(context(request).metrics.registry), media_type=CONTENT_TYPE_LATEST)
