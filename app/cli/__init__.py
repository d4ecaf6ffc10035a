"""The `foveate` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys

import typer

from foveate.app.cli import detect, models, output, search, serve, train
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
    detect.detect,
    detect.classify,
    train.train,
    train.evaluate,
    search.index,
    search.search,
):
    app.command()(command)
app.add_typer(models.app, name="models")


def main() -> None:
    try:
        app(prog_name="foveate")
    except (FoveateError, OSError) as error:
        output.tell(f"Error: {error}")
        sys.exit(1)
