"""From the colour space of an ICC profile to sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from foveate.core.arrays import Pixels

UNSEEN_CHANGE = 2  # grey levels; the many variants of the sRGB profile differ by less
MAX_PROFILE_BYTES = 4_000_000  # the largest press profiles have about 3 MB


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
    except OSError, ValueError, ImageCms.PyCMSError:
        return None
    levels = np.linspace(0, 255, 6, dtype=np.uint8)
    probe = Image.fromarray(np.stack(np.meshgrid(levels, levels, levels), -1).reshape(1, -1, 3)).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).max() > UNSEEN_CHANGE else None
