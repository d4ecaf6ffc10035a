"""`make models`, or for some parts only `make models ARGS="demo examples"`."""

import argparse
from collections.abc import Callable
from functools import partial

from benchmarks.shipped import encoders, models, primer, samples

PARTS: dict[str, Callable[[], None]] = {
    "primer": primer.build,
    "examples": samples.write_all,
    **{name: partial(models.build, name) for name in models.PRESETS},
    "encoders": encoders.build_all,
}
# Stored collections hold vectors of the encoders' exact values, so those are rebuilt only when named.
DEFAULT = [part for part in PARTS if part != "encoders"]

parser = argparse.ArgumentParser(prog="python -m benchmarks.shipped", description=__doc__)
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all but encoders"
)
parts = parser.parse_args().parts or DEFAULT
if unknown := set(parts) - set(PARTS):
    parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(PARTS)}")
for part in parts:
    PARTS[part]()
