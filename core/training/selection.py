"""Model selection: which presets `auto` tries, and which it keeps."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from foveate.core.errors import InvalidInput, Unavailable
from foveate.core.evaluation import metrics
from foveate.core.examples import Example
from foveate.core.presets import AUTO, Preset
from foveate.core.progress import Progress, span
from foveate.core.recipes.protocol import Abridgeable, Recipe
from foveate.core.training.cross_validation import CrossValidation, TrainingSet

GOOD_ENOUGH = 0.88  # if all of the held-out AP50's interval is above this, `auto` tries no slower preset
TOLERATED_LOSS = 0.02  # of AP50, for a quicker preset, with one standard error to spare
REPEATED = 0.83  # the progress from which an abridged trial that has won is repeated in full
# So many labels, with so few pictures of each, are a catalogue. A few crops are more often logos.
MIN_PRODUCTS, MIN_CROPPED_PRODUCTS, MAX_SHOTS = 12, 30, 2
A_CATALOGUE = "There are many labels with a picture or two of each, so `catalogue` was kept."

Run = Callable[[str, Recipe, Progress], CrossValidation]


def recipes(preset: str | Recipe, examples: Sequence[Example]) -> Mapping[str, Recipe]:
    """The candidates by name, from the quickest to the slowest."""
    if not isinstance(preset, str):
        return {"custom": preset}
    if preset not in list(Preset):
        raise InvalidInput(f"There is no preset {preset[:80]!r}. Choose one of {', '.join(Preset)}.")
    auto = (AUTO[0], Preset.catalogue) if _is_catalogue(examples) else AUTO
    return {each.value: each.recipe() for each in (auto if preset == Preset.auto else [Preset(preset)])}


def select(
    candidates: Mapping[str, Recipe], training_set: TrainingSet, run: Run, progress: Progress
) -> tuple[str, CrossValidation, str]:
    """The name of the candidate to keep, its cross-validation, and the reason for the user."""
    quickest, *_, slowest = [*candidates] * 2
    if quickest == slowest:
        return slowest, run(slowest, candidates[slowest], progress), "It was asked for."
    if slowest == Preset.catalogue or not training_set.is_conclusive(candidates[slowest].max_folds):
        reason = A_CATALOGUE if slowest == Preset.catalogue else _too_few(slowest)
        try:
            return slowest, run(slowest, candidates[slowest], progress), reason
        except Unavailable as error:
            return quickest, run(quickest, candidates[quickest], progress), _not_tried(slowest, error)
    trials, missed = _try(_abridged(candidates, training_set.examples), run, span(progress, 0, REPEATED))
    name, reason = _choose(trials)
    if trials[name].recipe != candidates[name]:
        trials[name] = run(name, candidates[name], span(progress, REPEATED, 1))
    return name, trials[name], f"{reason} {missed}".strip()


def _is_catalogue(examples: Sequence[Example]) -> bool:
    cutouts = [example for example in examples if example.kind == "cutout"]
    shots = Counter(example.labels for example in cutouts)
    least = MIN_CROPPED_PRODUCTS if 2 * sum(each.is_crop for each in cutouts) > len(cutouts) else MIN_PRODUCTS
    return len(shots) >= least and median(shots.values()) <= MAX_SHOTS


def _abridged(candidates: Mapping[str, Recipe], examples: Sequence[Example]) -> dict[str, Recipe]:
    """All but the last get a short trial, since they are seldom kept."""
    *quicker, _ = candidates
    return {
        name: recipe.abridged(examples) if name in quicker and isinstance(recipe, Abridgeable) else recipe
        for name, recipe in candidates.items()
    }


def _try(
    candidates: Mapping[str, Recipe], run: Run, progress: Progress
) -> tuple[dict[str, CrossValidation], str]:
    """Each recipe in turn until one is good enough, and a sentence on any that could not be had."""
    runs: dict[str, CrossValidation] = {}
    for n, (name, recipe) in enumerate(candidates.items()):
        part = span(
            progress, (n / len(candidates)) ** 2, ((n + 1) / len(candidates)) ** 2
        )  # later ones are slower
        try:
            runs[name] = run(name, recipe, part)
        except Unavailable as error:
            if not runs:
                raise
            return runs, _not_tried(name, error)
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
        return last, _too_few(last)
    results = " and ".join(f"{each.evaluation.ap50 or 0:.2f} with `{name}`" for name, each in runs.items())
    reason = f"AP50 on held-out examples was {results}."
    for name in quicker:
        gain, error = metrics.ap50_gain(runs[name].tallies, runs[last].tallies)
        if gain - error >= -TOLERATED_LOSS:
            return name, f"{reason} `{name}` was kept, since it is quicker and as good."
        if gain >= -TOLERATED_LOSS:
            reason += f" They are too few, or too alike, to show that `{name}` is as good."
    return last, f"{reason} `{last}` was kept."


def _too_few(kept: str) -> str:
    return f"There were too few examples to compare presets, so `{kept}` was kept."


def _not_tried(name: str, error: Unavailable) -> str:
    return f"`{name}` could not be tried. {error}"
