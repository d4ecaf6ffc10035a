"""Parameters that several routers share."""

from typing import Annotated

from fastapi import Path, Response

from foveate.app.schemas import Job
from foveate.app.schemas.common import Name, Reference

ModelName = Annotated[Name, Path(examples=["tools"])]
ModelReference = Annotated[Reference, Path(description="`name`, or `name@version`.", examples=["demo"])]
CollectionName = Annotated[Name, Path(examples=["photos"])]


def accepted(response: Response, job: Job) -> Job:
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


def attachment(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}
