"""Results go to standard output, for programs. Progress, tables and warnings go to standard error."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from foveate.core.progress import Progress, silent

if TYPE_CHECKING:
    from foveate.app.schemas import Evaluation, Imported, JobResult, Scores

SKIPPED_SHOWN = 20


def tell(message: str) -> None:
    print(_inert(message), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, which is gone when the work is done. Elsewhere, nothing."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as rich
    from rich.console import Console

    columns = rich.BarColumn(), rich.TaskProgressColumn(), rich.TimeElapsedColumn()
    stage = rich.TextColumn("{task.description}", markup=False)
    # Results are printed above the bar only if they share its terminal; a pipe keeps them.
    console, shared = Console(stderr=True, soft_wrap=True), sys.stdout.isatty()
    with rich.Progress(*columns, stage, console=console, transient=True, redirect_stdout=shared) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda fraction, name: bar.update(task, completed=fraction, description=name)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, stderr: bool = True) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    shown = Table(*(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        shown.add_row(*(Text(_cell(value)) for value in row))
    Console(stderr=stderr).print(shown)


def job_result(result: JobResult) -> None:
    """The whole result as JSON, unless a person is looking at the summary of it."""
    if not sys.stdout.isatty():
        print(result.model_dump_json())


def tell_imported(imported: Imported | None) -> None:
    if imported is None:
        return
    for each in imported.skipped[:SKIPPED_SHOWN]:
        tell(f"{each.file}: {each.reason}")
    if len(imported.skipped) > SKIPPED_SHOWN:
        tell(f"… and {len(imported.skipped) - SKIPPED_SHOWN} more. Send the output to a file for all.")
    objects = f" with {imported.boxes} objects" if imported.boxes else ""
    known = f"; {imported.replaced} were there before" if imported.replaced else ""
    tell(f"Read {imported.images} images{objects} ({imported.format}){known}.")


def tell_scores(scores: Evaluation | None, *, stderr: bool = True) -> None:
    if scores and scores.labels:
        named: list[tuple[str, Scores | Evaluation]] = [*scores.labels.items(), ("(all)", scores)]
        rows = [
            (
                name,
                s.objects,
                _score(s.precision, s.precision_interval),
                _score(s.recall, s.recall_interval),
                _score(s.ap50, s.ap50_interval),
            )
            for name, s in named
        ]
        table(("label", "objects", "precision", "recall", "AP50"), rows, stderr=stderr)
    if scores and scores.count_error is not None:
        tell(f"Counts are off by {scores.count_error:.0%}, with a bias of {scores.count_bias:+.0%}.")
    if scores and scores.note:
        tell(scores.note)


def _score(value: float | None, interval: tuple[float, float] | None) -> str:
    return _cell(value) + (" ({:.2f}–{:.2f})".format(*interval) if interval else "")


def _cell(value: object) -> str:
    return "–" if value is None else f"{value:.2f}" if isinstance(value, float) else _inert(str(value))


def _inert(text: str) -> str:
    """A file's name may hold the codes that steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
