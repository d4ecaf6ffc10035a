"""The presets. The API, the command line and the page all list them from here, so this imports no recipe."""

from enum import StrEnum
from pkgutil import resolve_name
from typing import Any, Self


class Preset(StrEnum):
    """Each has a line for users, and the recipe that learns its parts."""

    auto = "auto", "the best for these examples"
    fast = "fast", "small, with no download", "foveate.core.recipes.fast:FastRecipe"
    deep = "deep", "adds pretrained networks", "foveate.core.recipes.deep:DeepRecipe"
    catalogue = (
        "catalogue",
        "many products, a picture of each",
        "foveate.core.recipes.catalogue:CatalogueRecipe",
    )
    paper = "paper", "the 2018 paper's system", "foveate.core.recipes.paper:PaperRecipe"

    description: str
    _recipe: str

    def __new__(cls, name: str, description: str = "", recipe: str = "") -> Self:
        member = str.__new__(cls, name)
        member._value_, member.description, member._recipe = name, description, recipe
        return member

    def recipe(self) -> Any:
        return resolve_name(self._recipe)()


AUTO = Preset.fast, Preset.deep  # what `auto` tries, from the quickest to the slowest
