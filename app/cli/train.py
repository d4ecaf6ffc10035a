"""`foveate train` and `foveate evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from foveate.app.cli import output
from foveate.app.cli.options import ModelOption, Url, backend
from foveate.core.presets import Preset

DATASET = "A folder or zip: a folder for each class, or photos with labels in any format that Foveate reads."


def train(
    name: Annotated[str, Argument(help="The model, which is made if it is new.")],
    dataset: Annotated[Path | None, Argument(help=DATASET, exists=True)] = None,
    preset: Annotated[Preset, Option(help="`auto` keeps what scores best.")] = Preset.auto,
    seed: Annotated[int, Option(help="Fixes every random choice.")] = 0,
    fresh: Annotated[
        bool,
        Option("--fresh", help="Use no earlier training: the same seed and examples give the same model."),
    ] = False,
    partial: Annotated[
        bool, Option("--partial", help="Only some of the objects in these photos are boxed.")
    ] = False,
    crops: Annotated[
        bool | None,
        Option("--crops/--scenes", help="What images in class folders are. By default their shapes decide."),
    ] = None,
    network: Annotated[
        str | None, Option(metavar="JSON", help="The papers' system with these parts.")
    ] = None,
    url: Url = None,
) -> None:
    """Add examples to a model, and train a new version on all of them."""
    options = {"preset": preset.value, "seed": seed, "fresh": fresh, "partial": partial, "network": network}
    with output.progress_bar() as progress, backend(url, progress) as service:
        result = service.train(name, dataset, progress=progress, crops=crops, **options)
    output.tell_imported(result.imported)
    output.tell(f"Trained {result.model}@{result.version} with the preset {result.preset}. {result.reason}")
    output.tell_scores(result.evaluation)
    output.job_result(result)


def evaluate(
    dataset: Annotated[Path, Argument(help=DATASET, exists=True)],
    model: ModelOption = None,
    url: Url = None,
) -> None:
    """Score a model on labelled images."""
    with output.progress_bar() as progress, backend(url, progress) as service:
        result = service.evaluate(model or service.default_model(), dataset, progress=progress)
    output.tell_imported(result.imported)
    output.tell_scores(result.evaluation)
    output.job_result(result)
