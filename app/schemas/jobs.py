"""Long work: its state, its progress and its result."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from foveate.app.schemas.common import Reply
from foveate.app.schemas.evaluation import Evaluation

Kind = Literal["train", "import", "evaluate", "index", "relabel"]
State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE: tuple[State, ...] = ("queued", "running")


class Skipped(Reply):
    file: str
    reason: str


class Imported(Reply):
    format: str = Field(examples=["coco"])
    images: int = Field(examples=[40])
    boxes: int = Field(examples=[322])
    replaced: int
    """How many of `images` were there before."""
    skipped: list[Skipped]


class JobResult(Reply):
    """Each kind of job fills the fields that concern it."""

    model: str | None = Field(None, examples=["tools"])
    version: int | None = Field(None, examples=[1])
    preset: str | None = Field(None, examples=["fast"])
    reason: str | None = None
    collection: str | None = None
    relabelled: int | None = None
    imported: Imported | None = None
    evaluation: Evaluation | None = None


class Job(Reply):
    id: str
    kind: Kind
    target: str = Field(examples=["tools"])
    """The model or collection that it works on."""
    state: State
    progress: float
    stage: str = Field(examples=["queued"])
    error: str | None
    result: JobResult | None
    """Whole once the job has succeeded. Before that, or after a failure, it holds what was imported."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def active(self) -> bool:
        return self.state in ACTIVE


class JobList(Reply):
    jobs: list[Job]
    """Newest first."""
