"""From examples to a model that carries its scores on held-out examples."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from foveate.core.errors import InvalidInput, Unavailable
from foveate.core.evaluation import Evaluation
from foveate.core.examples import Example
from foveate.core.leakage.grouping import Grouping
from foveate.core.model import Model
from foveate.core.presets import AUTO, Preset
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes.protocol import Recipe
from foveate.core.training import cross_validation
from foveate.core.training.cache import Cache
from foveate.core.training.cross_validation import CrossValidation, TrainingSet

GOOD_ENOUGH = 0.95  # the held-out AP50 from which `auto` tries no slower preset
VALIDATION = 0.03, 0.8  # their part of the progress; the final fit follows
TESTING = 0.97  # the progress at which the test split is scored


def train(
    examples: Sequence[Example],
    preset: str | Recipe = "auto",
    *,
    seed: int = 0,
    progress: Progress = silent,
    cache: Path | None = None,
    fresh: bool = False,
) -> Model:
    """Learn a model, and score it on examples that it did not learn from.

    `cache` is a folder for this model alone, in which one training leaves work for the next. Without it,
    or if the training is `fresh`, the model depends only on the seed and the examples, in whatever order.
    """
    examples = sorted(examples, key=lambda example: example.id)
    recipes = _recipes(preset)
    labels = tuple(sorted({label for example in examples for label in example.labels}))
    if not labels:
        raise InvalidInput("There is no labelled object to learn from. Add examples with a label.")
    progress(0, "splitting the examples")
    training_set = TrainingSet(examples, labels, Grouping.of(examples), seed)
    caches = {name: Cache(cache, name, recipe, seed, fresh) for name, recipe in recipes.items()}
    runs, missed = _try(recipes, training_set, caches, span(progress, *VALIDATION))
    name, reason = _choose({name: each.evaluation for name, each in runs.items()})
    detector = runs[name].finish(training_set, span(progress, VALIDATION[1], TESTING))
    for each_name, each in runs.items():
        caches[each_name].save(each.checkpoints, each.features, examples)
    reason, scores = reason + missed if preset == "auto" else "It was asked for.", runs[name].evaluation
    if len(training_set.test):
        scores = cross_validation.score_on_test(detector, training_set, span(progress, TESTING, 1))
        reason += " The scores are those of the test split, on which nothing was learned or chosen."
    if dropped := sum(example.split == "test" for example in examples) - len(training_set.test):
        scores = scores.noting(
            f"Not scored, because training needed or saw them: {dropped} of the test images."
        )
    return Model(detector, name, reason, scores)


def _recipes(preset: str | Recipe) -> Mapping[str, Recipe]:
    if not isinstance(preset, str):
        return {"custom": preset}
    if preset not in list(Preset):
        raise InvalidInput(f"There is no preset {preset[:80]!r}. Choose one of {', '.join(Preset)}.")
    return {each.value: each.recipe() for each in (AUTO if preset == Preset.auto else [Preset(preset)])}


def _try(
    recipes: Mapping[str, Recipe], training_set: TrainingSet, caches: Mapping[str, Cache], progress: Progress
) -> tuple[dict[str, CrossValidation], str]:
    """Each recipe in turn until one is good enough, and a sentence on any that could not be had."""
    runs: dict[str, CrossValidation] = {}
    for n, (name, recipe) in enumerate(recipes.items()):
        part = span(progress, (n / len(recipes)) ** 2, ((n + 1) / len(recipes)) ** 2)  # later ones are slower
        try:
            runs[name] = cross_validation.run(recipe, training_set, caches[name], part)
        except Unavailable as error:
            if not runs:
                raise
            return runs, f" `{name}` could not be tried. {error}"
        scores = runs[name].evaluation
        if scores.conclusive and (scores.ap50 or 0) >= GOOD_ENOUGH:
            break
    return runs, ""


def _choose(scores: Mapping[str, Evaluation]) -> tuple[str, str]:
    """The best preset, and why. Without enough evidence, the last one tried: it needs the fewest examples."""
    if not all(each.conclusive for each in scores.values()):
        name = list(scores)[-1]
        return name, f"There were too few examples to compare presets, so `{name}` was kept."
    name = max(scores, key=lambda name: scores[name].ap50 or 0)
    results = " and ".join(f"{each.ap50 or 0:.2f} with `{tried}`" for tried, each in scores.items())
    return name, f"AP50 on held-out examples was {results}."
