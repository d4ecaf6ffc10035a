"""The presets: each is a recipe that picks the part at every seam of the pipeline."""

from foveate.core.recipes.deep import DeepRecipe
from foveate.core.recipes.fast import FastRecipe
from foveate.core.recipes.paper import PaperRecipe
from foveate.core.recipes.protocol import Recipe

PRESETS: dict[str, Recipe] = {"fast": FastRecipe(), "deep": DeepRecipe(), "paper": PaperRecipe()}
PRESET_NAMES = ("auto", *PRESETS)
AUTO = "fast", "deep"
"""What `auto` tries, from the quickest to the slowest."""
