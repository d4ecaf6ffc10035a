"""`foveate models`: list them, look at one, choose its version, and move it as a file."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer, confirm

from foveate.app.cli import output
from foveate.app.cli.options import Url, backend

Name = Annotated[str, Argument(help="The model's name.")]

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def models(context: Context, url: Url = None) -> None:
    """List the models, or manage one of them."""
    context.obj = url
    if context.invoked_subcommand:
        return
    with backend(url) as service:
        found = service.models()
    if sys.stdout.isatty():
        rows = [
            (m.name, m.version, m.preset, m.evaluation and m.evaluation.ap50, m.description) for m in found
        ]
        output.table(("model", "version", "preset", "AP50", "what for"), rows, stderr=False)
    else:
        for each in found:
            print(each.model_dump_json(exclude={"evaluation", "versions"}))


@app.command()
def show(context: Context, name: Name, url: Url = None) -> None:
    """A model's versions, and the scores of the one that serves."""
    with backend(url or context.obj) as service:
        info = service.model(name)
    if not sys.stdout.isatty():
        print(info.model_dump_json())
        return
    rows = [
        (
            f"{v.version}{' (serving)' * (v.version == info.version)}",
            v.preset,
            v.evaluation.ap50,
            f"{v.created_at:%F %R}",
        )
        for v in info.versions
    ]
    output.table(("version", "preset", "AP50", "trained (UTC)"), rows, stderr=False)
    print()
    output.table(("labels",), [(", ".join(info.labels),)], stderr=False)
    print()
    output.tell_scores(info.evaluation, stderr=False)


@app.command()
def use(context: Context, name: Name, version: int, url: Url = None) -> None:
    """Choose the version that serves."""
    with backend(url or context.obj) as service:
        output.tell(f"{name}@{service.serve_version(name, version).version} now serves.")


@app.command()
def export(
    context: Context,
    model: Annotated[str, Argument(help="NAME or NAME@VERSION.")],
    file: Path,
    url: Url = None,
) -> None:
    """Write a version to a model file, which is safetensors."""
    from foveate.app.sources import named_as, replacing
    from foveate.core.model_file import SUFFIX

    with backend(url or context.obj) as service, replacing(named_as(file, SUFFIX)) as out:
        out.write(service.download_model(model))


@app.command("import")
def import_(context: Context, name: Name, file: Path, url: Url = None) -> None:
    """Add a model file as a new version, which then serves."""
    with output.progress_bar() as progress, backend(url or context.obj, progress) as service:
        output.tell(f"{name}@{service.upload_model(name, file).version} now serves.")


@app.command()
def delete(
    context: Context,
    name: Name,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    url: Url = None,
) -> None:
    """Delete a model with its versions and examples."""
    with backend(url or context.obj) as service:
        info = service.model(name)
        if not yes and not info.pretrained:
            confirm(f"Delete {name}, with its {info.examples} examples?", abort=True, err=True)
        service.delete_model(name)
