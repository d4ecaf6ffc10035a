"""Writes the sheet of public-domain drawings from which trainings make their distractors."""

import io

import numpy as np
from PIL import Image, ImageOps

from foveate.core.synthesis.distractors import DRAWING_SIDE, DRAWINGS
from tools import pictures, stock

COLUMNS = 25


def build() -> None:
    drawings, side = stock.shelf("drawings"), DRAWING_SIDE
    sheet = Image.new("RGBA", (COLUMNS * side,) * 2)
    for place, i in enumerate(np.random.default_rng(0).choice(len(drawings), COLUMNS**2, replace=False)):
        square = ImageOps.pad(Image.fromarray(drawings[i]), (side, side), Image.Resampling.BOX)
        sheet.paste(square, (place % COLUMNS * side, place // COLUMNS * side))
    sheet.save(file := io.BytesIO(), "WEBP", quality=stock.QUALITY, alpha_quality=stock.QUALITY)
    pictures.write(pictures.ROOT / "models", {DRAWINGS: file.getvalue()})
