"""`make models`, or for some parts only `make models ARGS="demo examples"`."""

import argparse
from collections.abc import Callable
from functools import partial

from benchmarks.shipped import models, samples

PARTS: dict[str, Callable[[], None]] = {
    "examples": samples.write_all,
    **{name: partial(models.build, name) for name in models.PRESETS},
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.shipped", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
parts = parser.parse_args().parts or list(PARTS)
if unknown := set(parts) - set(PARTS):
    parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(PARTS)}")
for part in parts:
    PARTS[part]()
