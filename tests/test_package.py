"""What pyproject.toml lists by hand agrees with the tree."""

import tomllib

from foveate.core.presets import Preset
from tests.shipped import ROOT


def test_every_package_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent for top in ("app", "core", "models") for path in (ROOT / top).rglob("*.py")}
    assert set(listed) == {
        "foveate",
        *(".".join(["foveate", *each.relative_to(ROOT).parts]) for each in folders),
    }


def test_every_preset_names_a_recipe():
    assert all(callable(each.recipe().learn) for each in Preset if each != Preset.auto)
