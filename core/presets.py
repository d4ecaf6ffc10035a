"""The presets: each is a recipe that picks the part at every seam of the pipeline."""

from foveate.core.recipes.paper import PaperRecipe

PRESETS = {"paper": PaperRecipe()}
PRESET_NAMES = ("auto", "fast", *PRESETS)
