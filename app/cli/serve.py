"""The commands that run an installation: `serve`, `worker`, `download`, `backup` and `restore`."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foveate.app.cli import output
from foveate.app.memory import starting_up

if TYPE_CHECKING:
    from foveate.app.settings import Settings


def serve(
    host: Annotated[str, typer.Option(help="Any address but loopback needs FOVEATE_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    worker: Annotated[bool, typer.Option(help="Start a worker too, which runs the jobs.")] = True,
) -> None:
    """Serve the API and the web page."""
    from foveate.app import server
    from foveate.app.jobs.supervisor import supervised_worker

    settings = _settings()
    with server.listen(settings, host, port) as listener:
        with starting_up():
            from foveate.app.main import create_app

            app = create_app(settings)
        with supervised_worker() if worker else nullcontext() as failed:
            app.state.worker_failed = failed
            server.run(app, listener, settings)


def worker(supervised: Annotated[bool, typer.Option(hidden=True)] = False) -> None:
    """Run jobs for servers that share this database."""
    settings = _settings()
    if hasattr(os, "nice"):  # before any thread starts, so that all inherit it
        os.nice(settings.worker_niceness)
    with starting_up():
        from foveate.app.jobs.worker import run
    run(settings, supervised=supervised)


def download() -> None:
    """Download all published weights now, for an image or a machine with no network.

    They go to FOVEATE_WEIGHTS_DIR, or else to Hugging Face's cache. Each file's path is printed.
    """
    from foveate.app.settings import Settings
    from foveate.core.pretrained import weights

    weights.use_folder(Settings.load().weights_dir)
    with output.progress_bar() as progress:
        for each in weights.PUBLISHED.values():
            print(each.verified(progress))


def backup(folder: Annotated[Path, typer.Argument(help="A new folder.")]) -> None:
    """Copy this installation into a new data folder.

    It may be running. The copy can be served as it is, or restored.
    """
    _copy(_settings(), _embedded(folder))


def restore(folder: Annotated[Path, typer.Argument(help="A backup, or any other data folder.")]) -> None:
    """Copy a data folder into this installation, which must be empty.

    This also moves an installation to PostgreSQL and S3.
    """
    _copy(_embedded(folder), _settings())


def _copy(source: Settings, target: Settings) -> None:
    from foveate.app.services.backup import copy_installation

    counts = copy_installation(source, target)
    typer.echo(f"Copied {', '.join(f'{kind}: {count}' for kind, count in counts.items())}.")


def _embedded(folder: Path) -> Settings:
    from foveate.app.settings import Settings

    return Settings.load(data_dir=folder, database_url=None, storage_url=None)


def _settings() -> Settings:
    import logging

    from foveate.app import logs
    from foveate.app.settings import Settings

    settings = Settings.load()
    logs.configure(settings.log_level)
    for name in Settings.unknown_variables():
        logging.getLogger(__name__).warning("%s is not a setting, and has no effect", name)
    return settings
