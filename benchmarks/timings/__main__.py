"""Run it on an idle Linux machine: `make bench [PEER=network.onnx] [ARGS="headline training"]`."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.timings import serving, teaching
from benchmarks.timings.report import Report


def module(name: str, *arguments: str) -> Callable[[], object]:
    return partial(subprocess.run, [sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.timings", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all by default")
    parser.add_argument("--peer", type=Path, help="a detector's ONNX network for 512² images")
    parser.add_argument(
        "--model", action="append", help="a shipped model or a model file to time requests on"
    )
    parser.add_argument("--image", action="append", type=Path, default=[], help="one more image to time")
    parser.add_argument("--preset", default="fast", help="the preset to time training on")
    options = parser.parse_args()
    report = Report(options.peer and options.peer.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train = partial(teaching.training, folder, report, preset=options.preset)
        parts: dict[str, Callable[[], object]] = {
            "headline": partial(serving.headline, folder, report),
            "requests": partial(
                serving.requests, folder, report, options.model or ["demo", "demo-paper"], options.image
            ),
            "training": partial(train, "usual"),
            "training-small": partial(train, "small"),
            "training-large": partial(train, "large"),
            "interfaces": module("interfaces"),
            "imports": module("service.imports"),
            "indexing": module("retrieval", *(["--peer", str(report.peer)] if report.peer else [])),
            "search": module("service.vectors"),
        }
        if unknown := set(options.parts) - set(parts):
            parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(parts)}")
        for name in options.parts or parts:
            print(f"\n## {name}", flush=True)
            parts[name]()


if __name__ == "__main__":
    main()
