"""`make models`, or for some parts only `make models ARGS="demo examples"`."""

import argparse
from collections.abc import Callable
from pathlib import Path

from tools import box_head, common, demo, demo_paper, drawings, encoders, localizer, photos, samples

PARTS: dict[str, Callable[[], None]] = {
    "localizer": localizer.build,
    "localizer-further": localizer.build_further,
    "drawings": drawings.build,
    "examples": samples.write_all,
    "photos": photos.write_all,
    "demo": demo.build,
    "demo-paper": demo_paper.build,
    "readme": photos.illustrate,
    "encoders": encoders.build_all,
}
FROM_PHOTOS: dict[str, Callable[[Path], None]] = {"box-head": box_head.build, "common": common.build}
NAMES = [*PARTS, *FROM_PHOTOS]
# The others need photos, PyTorch or Debian, and stored collections depend on the encoders.
DEFAULT = ["examples", "photos", "demo", "demo-paper", "readme"]

parser = argparse.ArgumentParser(prog="python -m tools", description=__doc__)
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"any of {', '.join(NAMES)}; by default {', '.join(DEFAULT)}"
)
parser.add_argument(
    "--photos", type=Path, help=f"for {', '.join(FROM_PHOTOS)}: a folder of everyday photos, with no labels"
)
options: argparse.Namespace = parser.parse_args()
parts = options.parts or DEFAULT
if unknown := set(parts) - set(NAMES):
    parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(NAMES)}")
if not options.photos and (needy := set(parts) & set(FROM_PHOTOS)):
    parser.error(f"{min(needy)} needs --photos")
for part in parts:
    if part in FROM_PHOTOS:
        FROM_PHOTOS[part](options.photos)
    else:
        PARTS[part]()
