"""From examples to a model that carries its scores on held-out examples."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from foveate.core.errors import InvalidInput, Unavailable
from foveate.core.evaluation import metrics
from foveate.core.examples import Example
from foveate.core.leakage.grouping import Grouping
from foveate.core.model import Model
from foveate.core.presets import AUTO, Preset
from foveate.core.progress import Progress, silent, span
from foveate.core.recipes.protocol import Abridgeable, Recipe
from foveate.core.training import cross_validation
from foveate.core.training.cache import Cache
from foveate.core.training.cross_validation import CrossValidation, TrainingSet

GOOD_ENOUGH = 0.88  # if all of the held-out AP50's interval is above this, `auto` tries no slower preset
TOLERATED_LOSS = 0.02  # of AP50, for a quicker preset, with one standard error to spare
TRIALS = 0.03, 0.75  # their part of the progress
REPEATED = 0.9  # the progress at which an abridged trial has been repeated in full; the final fit follows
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
    runs: list[tuple[CrossValidation, Cache]] = []

    def run(name: str, recipe: Recipe, progress: Progress) -> CrossValidation:
        own = Cache(cache, name if recipe == recipes[name] else f"{name}-abridged", recipe, seed, fresh)
        runs.append((cross_validation.run(recipe, training_set, own, progress), own))
        return runs[-1][0]

    trials, missed = _try(_abridged(recipes, examples), run, span(progress, *TRIALS))
    name, reason = _choose(trials)
    chosen, finishing = trials[name], TRIALS[1]
    if chosen.recipe != recipes[name]:
        chosen, finishing = run(name, recipes[name], span(progress, TRIALS[1], REPEATED)), REPEATED
    detector = chosen.finish(training_set, span(progress, finishing, TESTING))
    for each, own in runs:
        own.save(each.checkpoints, each.features, examples)
    reason, scores = reason + missed if preset == "auto" else "It was asked for.", chosen.evaluation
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


def _abridged(recipes: Mapping[str, Recipe], examples: Sequence[Example]) -> dict[str, Recipe]:
    """All but the last get a short trial, since they are seldom kept."""
    *quicker, _ = recipes
    return {
        name: recipe.abridged(examples) if name in quicker and isinstance(recipe, Abridgeable) else recipe
        for name, recipe in recipes.items()
    }


def _try(
    recipes: Mapping[str, Recipe], run: Callable[[str, Recipe, Progress], CrossValidation], progress: Progress
) -> tuple[dict[str, CrossValidation], str]:
    """Each recipe in turn until one is good enough, and a sentence on any that could not be had."""
    runs: dict[str, CrossValidation] = {}
    for n, (name, recipe) in enumerate(recipes.items()):
        part = span(progress, (n / len(recipes)) ** 2, ((n + 1) / len(recipes)) ** 2)  # later ones are slower
        try:
            runs[name] = run(name, recipe, part)
        except Unavailable as error:
            if not runs:
                raise
            return runs, f" `{name}` could not be tried. {error}"
        scores = runs[name].evaluation
        if scores.conclusive and scores.ap50_interval and scores.ap50_interval[0] >= GOOD_ENOUGH:
            break
    return runs, ""


def _choose(runs: Mapping[str, CrossValidation]) -> tuple[str, str]:
    """The quickest preset that is shown to be as good as the last one tried, and why.

    Without that evidence the last one is kept: it needs the fewest examples, and holds up best elsewhere.
    """
    *quicker, last = runs
    if not all(each.evaluation.conclusive for each in runs.values()):
        return last, f"There were too few examples to compare presets, so `{last}` was kept."
    results = " and ".join(f"{each.evaluation.ap50 or 0:.2f} with `{name}`" for name, each in runs.items())
    reason = f"AP50 on held-out examples was {results}."
    for name in quicker:
        gain, error = metrics.ap50_gain(runs[name].tallies, runs[last].tallies)
        if gain - error >= -TOLERATED_LOSS:
            return name, f"{reason} `{name}` was kept, since it is quicker and as good."
        if gain >= -TOLERATED_LOSS:
            reason += f" They are too few, or too alike, to show that `{name}` is as good."
    return last, f"{reason} `{last}` was kept."
