"""Run it on an idle Linux machine: `make bench [PEER=network.onnx] [ARGS="headline training-usual"]`."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.timings import detection, finding, headline, mixed, searching, teaching
from benchmarks.timings.report import Report
from foveate.core.presets import Preset

MODELS = [*(each.value for each in Preset if each != Preset.auto), "common"]


def module(name: str, *arguments: str) -> Callable[[], object]:
    return partial(subprocess.run, [sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.timings", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all by default")
    parser.add_argument("--peer", type=Path, help="a detector's ONNX network for 512² images")
    parser.add_argument("--image", action="append", type=Path, default=[], help="one more image to time")
    parser.add_argument(
        "--preset", choices=MODELS, help="by default, requests with each and training with fast"
    )
    options = parser.parse_args()
    report = Report(options.peer and options.peer.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        train = partial(teaching.measure, folder, report, preset=options.preset or "fast")
        presets = [options.preset] if options.preset else MODELS
        parts: dict[str, Callable[[], object]] = {
            "headline": partial(headline.measure, folder, report),
            "requests": partial(detection.measure, folder, report, presets, options.image),
            "find": partial(finding.measure, folder, report),
            "mixed": partial(mixed.measure, folder, report),
            "page": partial(detection.in_the_page, folder, report),
            **{f"training-{size}": partial(train, size) for size in teaching.SETS},
            "search": partial(searching.measure, folder, report),
            "interfaces": module("interfaces"),
            "imports": module("service.imports"),
            "vectors": module("service.vectors"),
        }
        if unknown := set(options.parts) - set(parts):
            parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(parts)}")
        for name in options.parts or parts:
            print(f"\n## {name}", flush=True)
            parts[name]()


if __name__ == "__main__":
    main()
