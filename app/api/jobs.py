"""Following and cancelling long work."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from foveate.app.api.context import services
from foveate.app.schemas import Job, JobList, Page
from foveate.app.schemas.common import Name
from foveate.app.schemas.jobs import State

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"])


class JobQuery(Page):
    state: State | None = None
    target: Name | None = None
    """Only the jobs of this model or collection."""


@router.get("")
def list_jobs(request: Request, query: Annotated[JobQuery, Query()]) -> JobList:
    found = services(request).jobs.page(query, query.state, query.target)
    services(request).registry.forget()
    return found


@router.get("/{id}")
def get_job(request: Request, id: str) -> Job:
    job = services(request).jobs.get(id)
    if job.state == "succeeded":  # whoever has seen a training succeed expects its version to serve
        services(request).registry.forget()
    return job


@router.post("/{id}/cancel")
def cancel_job(request: Request, id: str) -> Job:
    """From now on the job changes nothing. What it has imported stays."""
    return services(request).jobs.cancel(id)
