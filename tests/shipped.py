"""The files that ship with the project, and a model that trains in a moment."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
SCENE = EXAMPLES / "scene.jpg"
SMALL_NETWORK = {
    "sensors": [{"kind": "colour", "space": "lab"}],
    "levels": [{"grid": 16, "centres": 16, "groups": 8}],
}


def true_objects(scene):
    listed = json.loads(scene.with_suffix(".json").read_text())
    return [each["label"] for each in listed], [list(each["box"].values()) for each in listed]
