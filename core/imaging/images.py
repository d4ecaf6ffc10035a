"""The one decoder of image files, for training, detection and search alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from PIL import ExifTags, Image

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.errors import InvalidInput
from foveate.core.imaging import srgb
from foveate.core.imaging.image_files import DAMAGED, DECODER_ERRORS, decoding, open_image

MAX_PIXELS = 120_000_000
SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".heic", ".heif", ".hif",
    ".tif", ".tiff", ".bmp", ".gif",
})  # fmt: skip
JPEG_QUALITY = 90
MAX_JPEG_SIDE = 65_500  # libjpeg's
# A larger JPEG is reduced while it is decoded, which is quicker but gives slightly other colours.
MAX_EXACT_PIXELS = 2_100_000
# The sizes of block whose means a JPEG decoder can give. Every image is reduced by one of them.
REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,  # these flags hold only the scale; the colour flag is added to them
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    1: 0,
}
UPRIGHTING = {  # EXIF orientation: transpose, then mirror left to right, then top to bottom
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}

DecodeScale = Callable[[int, int], float]
"""From an upright width and height to the fraction of that resolution that the caller needs."""


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright image. `rgb` may be smaller than `size`, the full `(width, height)` that boxes refer to.

    Transparent parts of `rgb` are blended into black; `alpha` is None for an opaque image.
    """

    rgb: Pixels
    size: tuple[int, int]
    alpha: Pixels | None = None

    @classmethod
    def of(cls, rgb: Pixels) -> "Picture":
        return cls(rgb, (rgb.shape[1], rgb.shape[0]))

    @property
    def zoom(self) -> Floats:
        """Pixels of the full size for each pixel of `rgb`, across and down."""
        return np.divide(self.size, self.rgb.shape[1::-1], dtype=np.float32)

    def at_full_size(self, xyxy: Boxes) -> Boxes:
        """Boxes in pixels of `rgb` as boxes within the full image."""
        return boxes.clip((xyxy.reshape(-1, 2) * self.zoom).reshape(-1, 4), *self.size)


@dataclass(frozen=True)
class Header:
    """`size` is upright; `orientation` is the EXIF value that makes the stored pixels so."""

    size: tuple[int, int]
    orientation: int
    media_type: str


def header(data: bytes, *, max_pixels: int = MAX_PIXELS) -> Header:
    """What a file says of itself before its pixels, which are not decoded."""
    image = open_image(data, max_pixels)
    orientation = _orientation(image)
    media_type = "image/jpeg" if image.format == "MPO" else image.get_format_mimetype()
    return Header(_upright_size(image, orientation), orientation, media_type or "application/octet-stream")


def decode(data: bytes, *, max_pixels: int = MAX_PIXELS, decode_scale: DecodeScale | None = None) -> Picture:
    """Read an image file, or its first frame, as upright sRGB.

    With `decode_scale`, the pixels may be reduced, but never below what it asks for. It is called once,
    before any pixel is decoded.
    """
    image = open_image(data, max_pixels)
    if image.mode == "RGB" and image.tile and "RGB;16" in str(image.tile[0].args):
        return _deep_colour(image, data, decode_scale)
    if image.format not in ("JPEG", "MPO") or image.mode == "CMYK":
        return from_pillow(image, decode_scale)
    # OpenCV runs the same JPEG library, but straight into an array, which saves a quarter of the time.
    orientation = _orientation(image)
    size = _upright_size(image, orientation)
    factor = _reduction(size, decode_scale)
    early = factor if size[0] * size[1] > MAX_EXACT_PIXELS else 1
    stored = _by_opencv(data, REDUCTIONS[early] | cv2.IMREAD_IGNORE_ORIENTATION)
    rgb = _block_means(_upright(stored, orientation), factor // early)
    return Picture(srgb.from_profile(rgb, image.info.get("icc_profile")), size)


def reduced(picture: Picture, decode_scale: DecodeScale | None) -> Picture:
    """The picture as `decode` would give it with this `decode_scale`, so that pixels get a file's answer."""
    factor = _reduction(picture.size, decode_scale) // round(max(picture.size) / max(picture.rgb.shape[:2]))
    if factor <= 1:
        return picture
    alpha = None if picture.alpha is None else _block_means(picture.alpha, factor)
    return Picture(_block_means(picture.rgb, factor), picture.size, alpha)


def from_pillow(image: Image.Image, decode_scale: DecodeScale | None = None) -> Picture:
    """A Pillow image of any mode as upright sRGB."""
    factor = _reduction(_upright_size(image, _orientation(image)), decode_scale)
    with decoding():
        image.load()  # only now is the orientation sure: a PNG may keep it last, and a TIFF turns itself
    orientation = _orientation(image)
    size, profile = _upright_size(image, orientation), image.info.get("icc_profile")
    image = srgb.eight_bit(image)
    if factor > 1:
        image = image.reduce(factor)
    if image.mode == "CMYK":
        return Picture(_upright(srgb.from_inks(image, profile), orientation), size)
    pixels = _upright(np.asarray(image), orientation)
    rgb = srgb.from_profile(
        pixels if image.mode == "RGB" else _cv(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)), profile
    )
    if image.mode == "RGB" or (alpha := _cv(cv2.extractChannel(pixels, 3))).min() == 255:
        return Picture(rgb, size)
    return Picture(over_black(rgb, alpha), size, alpha)


def encode(rgb: Pixels, format: Literal["jpeg", "png"] = "jpeg", alpha: Pixels | None = None) -> bytes:
    """An image file. A PNG can keep a picture's `alpha`."""
    stored = cv2.cvtColor(fit(rgb, MAX_JPEG_SIDE) if format == "jpeg" else rgb, cv2.COLOR_RGB2BGR)
    if alpha is not None and format == "png":
        stored = cv2.cvtColor(np.dstack([stored, alpha]), cv2.COLOR_mRGBA2RGBA)
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY] if format == "jpeg" else []
    return cv2.imencode(f".{format}", stored, options)[1].tobytes()


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """To a `(width, height)`; shrinking averages, so that fine patterns do not alias."""
    shrinks = size[0] * size[1] < pixels.shape[0] * pixels.shape[1]
    return _cv(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR))


def fit(pixels: Pixels, side: int) -> Pixels:
    """Shrunk, if need be, until its longer side is `side`."""
    height, width = pixels.shape[:2]
    scale = side / max(width, height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return resize(pixels, size) if scale < 1 else pixels


def halve(pixels: Pixels) -> Pixels:
    """The mean of each 2 × 2 block. An odd last row or column is left out."""
    rows, columns = (max(1, length // 2) for length in pixels.shape[:2])
    return resize(pixels[: 2 * rows, : 2 * columns], (columns, rows))


def over_black(rgb: Pixels, alpha: Pixels) -> Pixels:
    return _cv(cv2.multiply(rgb, cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB), scale=1 / 255))


def _deep_colour(image: Image.Image, data: bytes, decode_scale: DecodeScale | None) -> Picture:
    """Pillow would keep only the upper 8 of 16 bits, which leaves a 12-bit camera's picture nearly black."""
    wanted = decode_scale(*_upright_size(image, _orientation(image))) if decode_scale else 1
    upright = Image.fromarray(srgb.byte_levels(_by_opencv(data, cv2.IMREAD_ANYDEPTH)))
    upright.info["icc_profile"] = image.info.get("icc_profile")
    return from_pillow(upright, lambda *_: wanted)


def _by_opencv(data: bytes, flags: int) -> Pixels:
    with decoding():
        values = cv2.imdecode(np.frombuffer(data, np.uint8), flags | cv2.IMREAD_COLOR_RGB)
    if values is None:
        raise InvalidInput(DAMAGED)
    return np.asarray(values)


def _orientation(image: Image.Image) -> int:
    try:
        # The base method, because a PNG's own would decode the whole image in search of the tag.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except DECODER_ERRORS:  # viewers show a photo with broken EXIF as it is stored
        return 1
    return int(orientation) if orientation in UPRIGHTING else 1


def _upright_size(image: Image.Image, orientation: int) -> tuple[int, int]:
    transposed = UPRIGHTING[orientation][0] and image.format != "TIFF"  # Pillow gives a TIFF's size upright
    return (image.height, image.width) if transposed else image.size


def _upright(pixels: Pixels, orientation: int) -> Pixels:
    transpose, mirror, invert = UPRIGHTING[orientation]
    if transpose:
        pixels = _cv(cv2.transpose(pixels))
    return _cv(cv2.flip(pixels, int(mirror) - 2 * (mirror and invert))) if mirror or invert else pixels


def _block_means(pixels: Pixels, factor: int) -> Pixels:
    if factor == 2 and pixels.shape[0] % 2 == pixels.shape[1] % 2 == 0:
        return halve(pixels)  # the same values, in a sixth of the time
    return np.asarray(Image.fromarray(pixels).reduce(factor)) if factor > 1 else pixels


def _reduction(size: tuple[int, int], decode_scale: DecodeScale | None) -> int:
    """The largest of `REDUCTIONS` that leaves the detail."""
    largest = max(1, min(1 / max(decode_scale(*size), 1e-9), *size)) if decode_scale else 1
    return next(factor for factor in REDUCTIONS if factor <= largest)


def _cv(result: cv2.typing.MatLike) -> Pixels:
    """OpenCV's result under the type that it has here."""
    return np.asarray(result, np.uint8)
