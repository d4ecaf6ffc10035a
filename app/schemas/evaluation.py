"""A model's scores, as `foveate.core.evaluation` measures them."""

from typing import Annotated, Literal

from pydantic import Field

from foveate.app.schemas.common import FromCorners, Reply

Interval = Annotated[
    tuple[float, float],
    Field(description="The 95% confidence interval: where the score would lie on many more such examples."),
]


class Scores(Reply):
    """One label's scores. Precision is null without detections, and the others without objects."""

    precision: float | None
    recall: float | None
    ap50: float | None
    objects: int
    detections: int
    precision_interval: Interval | None = None
    recall_interval: Interval | None = None
    ap50_interval: Interval | None = None


class Confusion(Reply):
    """One cell of the confusion matrix. Null is the background: a false alarm or a missed object."""

    actual: str | None
    predicted: str | None
    count: int


class Mistake(Reply):
    kind: Literal["confused", "false_alarm", "missed"]
    example: str
    """The example's id."""
    name: str
    actual: str | None
    predicted: str | None
    confidence: float
    box: FromCorners


class Evaluation(Reply):
    """Scores at an overlap of 0.5 and at `threshold`. Null means that there was nothing to measure."""

    precision: float | None
    recall: float | None
    ap50: float | None
    precision_interval: Interval | None = None
    recall_interval: Interval | None = None
    ap50_interval: Interval | None = None
    calibration_error: float | None
    count_error: float | None = None
    """How far the count of each label in each photo is off, summed, as a fraction of the true total."""
    count_bias: float | None = None
    """The same with its sign: -0.1 is a tenth too few."""
    threshold: float
    images: int
    objects: int
    conclusive: bool
    note: str | None
    """Says when there were too few examples to tell, or when some could not be scored."""
    labels: dict[str, Scores]
    confusion: list[Confusion]
    mistakes: list[Mistake]
    """The worst ones, worst first."""
