"""The one decoder of image files, for training, detection and search alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from foveate.core import boxes
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.errors import InvalidInput
from foveate.core.imaging import cicp, orientation, srgb
from foveate.core.imaging.deep_tiff import DeepTiffFile
from foveate.core.imaging.image_files import DAMAGED, decoding, open_image, with_end_marker
from foveate.core.imaging.intensities import IntensityRange, eight_bit

MAX_PIXELS = 120_000_000
SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".heic", ".heif", ".hif",
    ".tif", ".tiff", ".bmp", ".gif",
})  # fmt: skip
AS_STORED = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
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

DecodeScale = Callable[[int, int], float]
"""From an upright width and height to the fraction of that resolution that the caller needs."""


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright image. `rgb` may be smaller than `size`, the full `(width, height)` that boxes refer to.

    Transparent parts of `rgb` are blended into black; `alpha` is None for an opaque image. `intensities`
    is the range of a sensor's values that became its levels, if it had more than 8 bits.
    """

    rgb: Pixels
    size: tuple[int, int]
    alpha: Pixels | None = None
    intensities: IntensityRange | None = None

    @classmethod
    def of(cls, rgb: Pixels) -> Picture:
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
    """`size` is upright; `orientation` is the EXIF value that makes the stored pixels so.

    `undoing_xmp` does the same for the pixels of a tool that obeys XMP's orientation too.
    """

    size: tuple[int, int]
    orientation: int
    media_type: str
    undoing_xmp: int = 1
    is_deep: bool = False


def header(data: bytes, *, max_pixels: int = MAX_PIXELS) -> Header:
    """What a file says of itself before its pixels, which are not decoded."""
    image = open_image(data, max_pixels)
    media_type = "image/jpeg" if image.format == "MPO" else image.get_format_mimetype()
    return Header(
        _upright_size(image, orientation.pending(image)),
        orientation.of(image),
        media_type or "application/octet-stream",
        orientation.undoing_xmp(image),
        is_deep(image),
    )


def decode(
    data: bytes,
    *,
    max_pixels: int = MAX_PIXELS,
    decode_scale: DecodeScale | None = None,
    intensities: IntensityRange | None = None,
) -> Picture:
    """Read an image file, or its first frame, as upright sRGB.

    With `decode_scale`, the pixels may be reduced, but never below what it asks for. It is called once,
    before any pixel is decoded. `intensities` is a model's range, for a frame of more than 8 bits.
    """
    image = open_image(data, max_pixels)
    factor = _reduction(_upright_size(image, orientation.pending(image)), decode_scale)
    if is_deep(image):
        return _from_deep(image, data, factor, intensities)
    if image.format not in ("JPEG", "MPO"):
        return from_pillow(image, factor)
    try:
        return _from_jpeg(image, data, factor)
    except InvalidInput:
        data = with_end_marker(data, is_progressive=bool(image.info.get("progressive")))
        return _from_jpeg(open_image(data, max_pixels), data, factor)


def is_deep(image: Image.Image) -> bool:
    """Whether it has more than 8 bits. Of 16-bit colour, Pillow keeps only the upper half."""
    tiles = getattr(image, "tile", None)
    return image.mode.startswith(("I", "F")) or bool(tiles and "RGB;16" in str(tiles[0].args))


def reduced(picture: Picture, decode_scale: DecodeScale | None) -> Picture:
    """The picture as `decode` would give it with this `decode_scale`, so that pixels get a file's answer."""
    factor = _reduction(picture.size, decode_scale) // round(max(picture.size) / max(picture.rgb.shape[:2]))
    if factor <= 1:
        return picture
    alpha = None if picture.alpha is None else _block_means(picture.alpha, factor)
    return replace(picture, rgb=_block_means(picture.rgb, factor), alpha=alpha)


def from_pillow(image: Image.Image, factor: int = 1) -> Picture:
    """A Pillow image that is not deep as upright sRGB, reduced by `factor`."""
    if image.format != "TIFF":  # a PNG may keep its orientation last, but a TIFF forgets it once loaded
        _load(image)
    turn = orientation.pending(image)
    size, profile = _upright_size(image, turn), image.info.get("icc_profile")
    _load(image)
    code_points = None if profile else image.info.get("cicp")
    mode = "CMYK" if image.mode == "CMYK" else "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    if factor > 1:
        image = image.reduce(factor)
    if image.mode == "CMYK":
        return Picture(orientation.upright(srgb.from_inks(image, profile), turn), size)
    pixels = orientation.upright(np.asarray(cicp.to_srgb(image, code_points)), turn)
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


def _load(image: Image.Image) -> Image.Image:
    with decoding():
        image.load()
    return image


def _from_jpeg(image: Image.Image, data: bytes, factor: int) -> Picture:
    """OpenCV runs Pillow's library too, but straight into an array, which saves a quarter of the time."""
    if image.mode == "CMYK":
        return from_pillow(image, factor)
    early = factor if image.width * image.height > MAX_EXACT_PIXELS else 1
    stored, turn = _by_opencv(data, REDUCTIONS[early]), orientation.of(image)
    rgb = _block_means(orientation.upright(stored, turn), factor // early)
    return Picture(srgb.from_profile(rgb, image.info.get("icc_profile")), _upright_size(image, turn))


def _from_deep(image: Image.Image, data: bytes, factor: int, wanted: IntensityRange | None) -> Picture:
    hidden = image.info.get("transparency")
    if isinstance(image, DeepTiffFile):
        with decoding(), np.errstate(all="ignore"):
            values, alpha = image.values()
    else:
        values = _by_opencv(data, cv2.IMREAD_ANYDEPTH) if image.mode == "RGB" else np.asarray(_load(image))
        alpha = None if hidden is None else np.asarray(np.atleast_3d(values != hidden).any(2))
    levels, used = eight_bit(values, wanted)
    shallow = Image.fromarray(levels if alpha is None else np.dstack([levels, np.uint8(alpha * 255)]))
    shallow.info = {key: value for key, value in image.info.items() if key != "transparency"}
    return replace(from_pillow(shallow, factor), intensities=used)


def _by_opencv(data: bytes, flags: int) -> Pixels:
    with decoding():
        values = cv2.imdecode(np.frombuffer(data, np.uint8), flags | AS_STORED)
    if values is None:
        raise InvalidInput(DAMAGED)
    return np.asarray(values)


def _upright_size(image: Image.Image, turn: int) -> tuple[int, int]:
    return (image.height, image.width) if orientation.transposes(turn) else image.size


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
