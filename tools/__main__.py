"""`make models`, or for some parts only `make models ARGS="demo examples"`."""

import argparse
from collections.abc import Callable
from pathlib import Path

from tools import common, demo, demo_paper, drawings, encoders, localizer, photos, samples

PARTS: dict[str, Callable[[], None]] = {
    "localizer": localizer.build,
    "localizer-further": localizer.build_further,
    "drawings": drawings.build,
    "examples": samples.write_all,
    "photos": photos.write_all,
    "demo": demo.build,
    "demo-paper": demo_paper.build,
    "common": lambda: common.build(options.photos),
    "readme": photos.illustrate,
    "encoders": encoders.build_all,
}
# The localizer needs PyTorch, it and the drawings need Debian, and stored collections depend on the encoders.
DEFAULT = ["examples", "photos", "demo", "demo-paper", "readme"]

parser = argparse.ArgumentParser(prog="python -m tools", description=__doc__)
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default {', '.join(DEFAULT)}"
)
parser.add_argument("--photos", type=Path, help="for common: a folder of everyday photos, with no labels")
options: argparse.Namespace = parser.parse_args()
parts = options.parts or DEFAULT
if unknown := set(parts) - set(PARTS):
    parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(PARTS)}")
if "common" in parts and not options.photos:
    parser.error("common needs --photos")
for part in parts:
    PARTS[part]()
