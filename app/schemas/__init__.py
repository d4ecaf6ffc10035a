"""The typed requests and replies that the routes, the client and the command line share.

They import only pydantic, so a client starts quickly.
"""

from foveate.app.schemas.collections import (
    CollectionInfo,
    CollectionList,
    CollectionOptions,
    ImageInfo,
    ImagePage,
    ImageQuery,
    Match,
    SearchQuery,
    SearchResult,
)
from foveate.app.schemas.common import Box, Download, ExactBox, ImageSize, Page, Problem
from foveate.app.schemas.detection import (
    AttentionResult,
    BatchItem,
    BatchResult,
    ClassifyResult,
    Detection,
    DetectOptions,
    DetectResult,
    Guess,
    Window,
)
from foveate.app.schemas.evaluation import Confusion, Evaluation, Mistake, Scores
from foveate.app.schemas.examples import Annotation, ExampleInfo, ExamplePage, LabelledBox
from foveate.app.schemas.jobs import Imported, Job, JobList, JobResult, Skipped
from foveate.app.schemas.models import ModelChange, ModelInfo, ModelList, TrainOptions, VersionInfo

__all__ = [
    "Annotation", "AttentionResult", "BatchItem", "BatchResult", "Box", "ClassifyResult", "CollectionInfo",
    "CollectionList", "CollectionOptions", "Confusion", "DetectOptions", "DetectResult", "Detection",
    "Download", "Evaluation", "ExactBox", "ExampleInfo", "ExamplePage", "Guess", "ImageInfo", "ImagePage",
    "ImageQuery", "ImageSize", "Imported", "Job", "JobList", "JobResult", "LabelledBox", "Match", "Mistake",
    "ModelChange", "ModelInfo", "ModelList", "Page", "Problem", "Scores", "SearchQuery", "SearchResult",
    "Skipped", "TrainOptions", "VersionInfo", "Window",
]  # fmt: skip
