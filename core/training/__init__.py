"""From examples to a model that carries its scores on held-out examples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foveate.core.errors import InvalidInput
from foveate.core.evaluation import Evaluation
from foveate.core.examples import Example, common_intensities
from foveate.core.leakage.grouping import Grouping
from foveate.core.model import ONLY_CLASSIFIES, Model, Unboxed
from foveate.core.postprocess.novelty import Novelty
from foveate.core.presets import Preset
from foveate.core.pretrained.weights import DINOV2
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes.protocol import Recipe
from foveate.core.training import cross_validation, holdout, selection, self_training, tight_crops, unlabelled
from foveate.core.training.cache import Cache
from foveate.core.training.cross_validation import CrossValidation, TrainingSet

MARKS, TRIALS, FINISHED = 0.03, 0.75, 0.96  # the progress at which these steps end
FAILED = 0.6  # under this held-out AP50 or recall, a training looks for objects that lack their boxes
AS_CROPS = (
    " The images were taken for tight crops of objects. If they are whole scenes, set `crops` to false."
)
UNSCORED = "Nothing was scored, since that needs photos in which every object is boxed. Add a few."


def train(
    examples: Sequence[Example],
    preset: str | Recipe = "auto",
    *,
    seed: int = 0,
    progress: Progress = silent,
    cache: Path | None = None,
    fresh: bool = False,
    crops: bool | None = None,
) -> Model:
    """Learn a model, and score it on examples that it did not learn from.

    `cache` is a folder for this model alone, in which one training leaves work for the next. Without it,
    or if the training is `fresh`, the model depends only on the seed and the examples, in whatever order.
    `crops` says whether images that are labelled as a whole are tight crops of objects.
    """
    examples = sorted(examples, key=lambda example: example.id)
    if intensities := common_intensities(examples):
        examples = [replace(example, intensities=intensities) for example in examples]
    examples = tight_crops.as_objects(examples, crops)
    given = [each for each in examples if not each.is_unlabelled]
    waiting = [each for each in examples if each.is_unlabelled][: unlabelled.MAX_RANKED]
    candidates = selection.recipes(preset, given)
    labels = tuple(sorted({label for example in given for label in example.labels}))
    if not labels:
        raise InvalidInput("There is no labelled object to learn from. Add examples with a label.")
    progress(0, "splitting the examples")
    completed = self_training.from_marks(given, labels, span(progress, 0, MARKS))
    training_set = TrainingSet(completed, labels, Grouping.of(given), seed, Preset.catalogue in candidates)
    runs: list[tuple[CrossValidation, Cache]] = []

    def run(name: str, recipe: Recipe, progress: Progress) -> CrossValidation:
        stem = name if recipe == candidates[name] else f"{name}-abridged"
        own = Cache(cache, stem, recipe, seed, fresh, intensities)
        runs.append((cross_validation.run(recipe, training_set, own, progress), own))
        return runs[-1][0]

    name, chosen, reason = selection.select(candidates, training_set, run, span(progress, MARKS, TRIALS))
    reason += AS_CROPS if crops is None and any(example.is_crop for example in given) else ""
    model = Model(chosen.detector, name, reason, chosen.evaluation, novelty=Novelty.of(given))
    model = _finished(model, chosen, training_set, given, waiting, span(progress, TRIALS, FINISHED))
    for each, own in runs:
        own.save(each.checkpoints, each.features, completed)
    model = replace(model, detector=replace(model.detector, intensities=intensities))
    model = _tested(model, training_set, span(progress, FINISHED, 0.98))
    found = self_training.predictions(model.detector, waiting, span(progress, 0.98, 1))
    return _diagnosed(replace(model, to_label=unlabelled.by_worth(waiting, found, given)), given)


def _finished(
    model: Model,
    run: CrossValidation,
    training_set: TrainingSet,
    given: Sequence[Example],
    waiting: Sequence[Example],
    progress: Progress,
) -> Model:
    """Fitted on the held-out examples too, and on what it finds itself in photos that lack boxes."""
    taught = [given[i] for i in holdout.trainable(given)]
    marked, reason, scores = [each for each in taught if each.partial], [model.reason], model.evaluation
    if marked and not scores.images:
        run = replace(run, detector=replace(run.detector, threshold=self_training.THRESHOLD))
        scores = replace(scores, threshold=self_training.THRESHOLD, note=UNSCORED)
    if spare := [each for each in waiting if each.split in (None, "train")][: unlabelled.MAX_LEARNED]:
        gain, progress = (
            unlabelled.gain(run, training_set, spare, span(progress, 0, 0.5)),
            span(progress, 0.5, 1),
        )
        marked += spare if gain else []
        reason.append(
            f"Unlabelled photos raised held-out AP50 by {gain:.2f}, so it learned from {len(spare)}."
            if gain
            else "Unlabelled photos were not shown to help, so it did not learn from them."
        )
    found = self_training.predictions(run.detector, marked, span(progress, 0, 0.1))
    completed = self_training.from_student(marked, found, run.detector.threshold)
    if added := self_training.added(marked, completed):
        reason.append(f"It taught itself {len(added)} objects that had no box: see its look-alikes.")
    detector = run.detector
    if completed or not run.is_whole:
        whole = [each for each in taught if not each.partial]
        detector = run.finish(training_set, [*whole, *completed], span(progress, 0.1, 1))
    return replace(model, detector=detector, reason=" ".join(reason), evaluation=scores, look_alikes=added)


def _tested(model: Model, training_set: TrainingSet, progress: Progress) -> Model:
    """With the scores of the user's test split, if there is one."""
    reason, scores = model.reason, model.evaluation
    if len(training_set.test):
        scores = cross_validation.score_on_test(model.detector, training_set, progress)
        reason += " The scores are those of the test split, on which nothing was learned or chosen."
    if dropped := sum(example.split == "test" for example in training_set.examples) - len(training_set.test):
        scores = scores.noting(
            f"Not scored, because training needed or saw them: {dropped} of the test images."
        )
    return replace(model, reason=reason, evaluation=scores)


def _diagnosed(model: Model, given: Sequence[Example]) -> Model:
    """With a note on why the model may not do what the user expects. That is worth no download."""
    scores = model.evaluation
    if model.detector.only_classifies:
        return replace(model, evaluation=scores.noting(ONLY_CLASSIFIES))
    if model.look_alikes or min(scores.ap50 or 0, scores.recall or 0) >= FAILED or not DINOV2.is_at_hand():
        return model
    unboxed = self_training.overlooked(given)
    return replace(model, evaluation=_blaming(scores, unboxed), look_alikes=unboxed) if unboxed else model


def _blaming(scores: Evaluation, unboxed: Sequence[Unboxed]) -> Evaluation:
    cause = (
        f"{len(unboxed)} things without a box look like the boxed ones, as in {unboxed[0].name[:100]!r}, "
        "and were learned as background: see the model's look-alikes. If they are objects, box them too, or "
        "send the photos again with `partial`."
    )
    return replace(scores, note=cause).noting(scores.note)
