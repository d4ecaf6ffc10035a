"""The `foveate` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import sys
from typing import Annotated

import typer

from foveate.app.cli import detect, find, models, output, search, serve, train
from foveate.core.errors import FoveateError

app = typer.Typer(
    help="Learns your objects from a few pictures, then finds, names and searches for them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    serve.serve,
    serve.worker,
    serve.download,
    serve.backup,
    serve.restore,
    detect.detect,
    detect.classify,
    find.find,
    train.train,
    train.evaluate,
    search.index,
    search.search,
):
    app.command()(command)
app.add_typer(models.app, name="models")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"foveate {version('foveate')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Programs get UTF-8, as JSON must be. A terminal gets escapes for what it cannot show.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    if sys.argv[-1] == "--help" and (text := _help(sys.argv[1:-1])):
        print(text)
        sys.exit(0)
    try:
        app(prog_name="foveate")
    except (FoveateError, OSError) as error:
        output.tell(f"Error: {error}")
        sys.exit(1)


def _help(names: list[str]) -> str | None:
    """A command's help without parsing, for which Typer would take a quarter of a second to load pydantic."""
    context = typer.Context(typer.main.get_command(app), info_name="foveate")
    for name in names:
        if not (command := getattr(context.command, "commands", {}).get(name)):
            return None
        context = typer.Context(command, parent=context, info_name=name)
    return context.get_help()
