"""`foveate models`: list them, look at one, choose its version, and move it as a file."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Option, Typer, confirm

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
def relabel(
    context: Context,
    name: Name,
    old: Annotated[str, Argument(help="A label of its examples.")],
    new: Annotated[str | None, Argument(help="Its new name, or another label to merge it into.")] = None,
    remove: Annotated[bool, Option("--remove", help="Delete its boxes and cut-outs instead.")] = False,
    url: Url = None,
) -> None:
    """Rename, merge or remove a label in all examples. Train again to serve the change."""
    if remove == (new is not None):
        raise BadParameter("Give either a new label or --remove.")
    with backend(url or context.obj) as service:
        done = service.change_labels(name, {old: new})
    output.tell(f"Changed {done.changed} examples and deleted {done.deleted}. Train {name} to serve that.")


@app.command()
def unlabelled(
    context: Context, name: Name, limit: Annotated[int, Option(help="How many.")] = 20, url: Url = None
) -> None:
    """The photos that wait for labels, those that would help most first."""
    with backend(url or context.obj) as service:
        found = service.examples(name, unlabelled=True, limit=limit).examples
    if sys.stdout.isatty():
        output.table(("photo", "id"), [(each.name, each.id) for each in found], stderr=False)
    else:
        for each in found:
            print(each.model_dump_json(include={"id", "name"}))


@app.command()
def look_alikes(
    context: Context, model: Annotated[str, Argument(help="NAME or NAME@VERSION.")], url: Url = None
) -> None:
    """The objects without a box that it taught itself, or that spoiled its training."""
    with backend(url or context.obj) as service:
        found = service.look_alikes(model)
    if sys.stdout.isatty():
        rows = [
            (each.name, each.label, each.box.xyxy, "object" if each.learned else "background")
            for each in found
        ]
        output.table(("photo", "label", "box", "learned as"), rows, stderr=False)
    else:
        for each in found:
            print(each.model_dump_json())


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
