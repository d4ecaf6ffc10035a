"""The `foveate` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys

import typer

from foveate.app.cli import serve
from foveate.core.errors import FoveateError

app = typer.Typer(
    help="Learns your objects from a few pictures, then finds, names and searches for them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (serve.serve, serve.worker):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="foveate")
    except FoveateError as error:
        sys.exit(f"Error: {error}")
