"""From any depth and colour space that a file may have to 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from foveate.core.arrays import Pixels

SENSOR_DEPTHS = (8, 10, 12, 14, 16)
UNSEEN_CHANGE = 2  # grey levels; the many variants of the sRGB profile differ by less
MAX_PROFILE_BYTES = 4_000_000  # the largest press profiles have about 3 MB


def eight_bit(image: Image.Image) -> Image.Image:
    """The image in mode RGB, RGBA or CMYK."""
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        grey = byte_levels(values)
        hidden = image.info.get("transparency")
        image = Image.fromarray(
            grey if hidden is None else np.dstack([grey, (values != hidden) * np.uint8(255)])
        )
    mode = "CMYK" if image.mode == "CMYK" else "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def from_profile(rgb: Pixels, profile: bytes | None) -> Pixels:
    """RGB or grey values under an ICC profile, as sRGB."""
    transform = _transform(profile, inks=False)
    if transform is None:
        return rgb
    if transform.input_mode != "L":
        return np.asarray(transform.apply(Image.fromarray(rgb)))
    # A grey picture that was drawn on in colour keeps its grey profile, which no longer fits.
    is_grey = all(np.array_equal(rgb[..., 0], rgb[..., channel]) for channel in (1, 2))
    return np.asarray(transform.apply(Image.fromarray(rgb[..., 0]))) if is_grey else rgb


def from_inks(image: Image.Image, profile: bytes | None) -> Pixels:
    transform = _transform(profile, inks=True)
    return np.asarray(transform.apply(image) if transform else image.convert("RGB"))


def byte_levels(values: np.ndarray) -> Pixels:
    """Cameras put 10 to 14 bits into 16-bit files, so white is the top of the least depth that holds them."""
    levels = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0).clip(0)
    top = float(levels.max())
    if values.dtype.kind == "f" and top <= 1:
        white = 1.0
    elif values.dtype.kind != "f" and top < 2**16 and not (values % 257).any():  # widened from 8 bits
        white = 2**16 - 1
    else:
        white = next((2**depth - 1 for depth in SENSOR_DEPTHS if top < 2**depth), top)
    levels *= 255 / white
    return np.asarray(np.rint(levels, out=levels).clip(max=255), np.uint8)


def _transform(profile: bytes | None, *, inks: bool) -> ImageCms.ImageCmsTransform | None:
    """None if it would change nothing. A broken or unfitting profile is ignored, as viewers ignore it."""
    # The size is checked outside the cache, which keeps its keys.
    return _built(profile, inks) if profile and len(profile) <= MAX_PROFILE_BYTES else None


@lru_cache(8)
def _built(profile: bytes, inks: bool) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = "CMYK" if inks else "L" if source.profile.xcolor_space == "GRAY" else "RGB"
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
    levels = np.linspace(0, 255, 6, dtype=np.uint8)
    probe = Image.fromarray(np.stack(np.meshgrid(levels, levels, levels), -1).reshape(1, -1, 3)).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > UNSEEN_CHANGE else None
