"""`make models`, or for some parts only `make models ARGS="demo examples"`."""

import argparse
from collections.abc import Callable
from functools import partial

from benchmarks.shipped import drawings, encoders, models, primer, samples

PARTS: dict[str, Callable[[], None]] = {
    "primer": primer.build,
    "primer-further": primer.build_further,
    "drawings": drawings.build,
    "examples": samples.write_all,
    **{name: partial(models.build, name) for name in models.PRESETS},
    "encoders": encoders.build_all,
}
# The primer needs PyTorch, it and the drawings need Debian, and stored collections depend on the encoders.
DEFAULT = ["examples", *models.PRESETS]

parser = argparse.ArgumentParser(prog="python -m benchmarks.shipped", description=__doc__)
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default {', '.join(DEFAULT)}"
)
parts = parser.parse_args().parts or DEFAULT
if unknown := set(parts) - set(PARTS):
    parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(PARTS)}")
for part in parts:
    PARTS[part]()
