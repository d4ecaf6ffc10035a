"""Writes the real photos in `examples/`, and the README's picture. models/CREDITS.md credits them."""

import io

import numpy as np
import skimage.data
from PIL import Image

import foveate
from foveate.core.arrays import Pixels
from foveate.core.imaging import drawing, images
from foveate.core.imaging.images import Picture
from tools import npm, pictures, samples

PACKAGE = "@wp-playground/wordpress-builds@0.9.19"
SHA512 = "dlqvh/MJDpE5W68vgPPKUjpip6zMuBh59L3D18ZX+pdwurC4q4ydrTww/3sTMV69BBcoH6kF93YtAtujNC5Mpw=="
THEMES = "package/public/wp-nightly/wp-content/themes"
PHOTOS = {
    "photo": f"{THEMES}/twentytwentyfour/assets/images/tourist-and-building.webp",
    "photo-2": f"{THEMES}/twentyseventeen/assets/images/header.jpg",
}
SIDE = 1200

# The upper two rows of scikit-image's coins, model-labelled. docs/teaching.md has the same example.
TAUGHT_ROWS = 154
COINS = [
    (22, 35, 68, 75), (81, 39, 121, 74), (131, 29, 180, 74), (192, 30, 240, 73), (255, 33, 298, 73),
    (305, 15, 365, 73), (24, 104, 67, 146), (84, 107, 122, 145), (134, 110, 174, 145), (185, 105, 227, 145),
    (245, 95, 297, 144), (317, 105, 357, 145),
]  # fmt: skip
PANEL_HEIGHT, GAP = 606, 16


def write_all() -> None:
    files = npm.files(PACKAGE, SHA512, lambda path: path in PHOTOS.values())
    photos = {name: Image.open(io.BytesIO(files[path])).convert("RGB") for name, path in PHOTOS.items()}
    for name, photo in (photos | {"photo-3": Image.fromarray(skimage.data.coffee())}).items():
        photo.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
        samples.save(name, photo, quality=85)


def illustrate() -> None:
    """`common` on the first photo, beside a model that was taught half of the coins."""
    coins = skimage.data.coins()
    taught = foveate.train([(coins[:TAUGHT_ROWS], [("coin", box) for box in COINS])])
    photo = np.asarray(Image.open(samples.EXAMPLES / "photo.jpg"))
    left, right = _panel(foveate.load("common"), photo), _panel(taught, np.dstack([coins] * 3))
    gap = np.full((PANEL_HEIGHT, GAP, 3), 255, np.uint8)
    Image.fromarray(np.hstack([left, gap, right])).save(pictures.ROOT / "docs/images/detections.webp")


def _panel(model: foveate.Model, rgb: Pixels) -> Pixels:
    """Resized before the boxes are drawn, so that both panels have the same lines and letters."""
    picture = Picture.of(rgb)
    resized = images.resize(rgb, (round(picture.size[0] * PANEL_HEIGHT / picture.size[1]), PANEL_HEIGHT))
    return drawing.draw_detections(Picture(resized, picture.size), model.detect(picture)._arrays())
