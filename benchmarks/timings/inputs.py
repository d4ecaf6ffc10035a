"""The image files that requests are timed on, from a thumbnail to a phone's photo."""

import io
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image

from benchmarks.service.load import SCENE

FILES = {
    "160².jpg": (160, 160),
    "512².jpg": (512, 512),
    "512².png": (512, 512),
    "1080p.jpg": (1920, 1080),
    "1080p.png": (1920, 1080),
    "12 MP.jpg": (4000, 3000),
    "12 MP.heic": (4000, 3000),
}
HEIC = {
    "quality": 50,
    "tile_size": 512,
    "enc_params": {"preset": "ultrafast"},
}  # in tiles, as phones write it


def written(folder: Path) -> list[Path]:
    """The sample scene's eight objects, on a ground with a camera's noise."""
    scene, paths = Image.open(io.BytesIO(SCENE)), [folder / name for name in FILES]
    for path in paths:
        if path.exists():
            continue
        size = FILES[path.name]
        ground = np.asarray(scene.crop((0, 0, 8, 8)).resize(size, Image.Resampling.BICUBIC), np.int16)
        noise = np.random.default_rng(0).integers(-6, 7, ground.shape, np.int16)
        image = Image.fromarray((ground + noise).clip(0, 255).astype(np.uint8))
        image.paste(scene.resize((min(size),) * 2))
        if path.suffix == ".heic":
            pillow_heif.from_pillow(image).save(path, **HEIC)
        else:
            image.save(path, quality=90)
    return paths
