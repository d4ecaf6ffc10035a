"""The one decoder of image files, for training, detection and search alike."""

import io
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageFile, PngImagePlugin, UnidentifiedImageError

from foveate.core import srgb
from foveate.core.arrays import Pixels
from foveate.core.errors import InvalidInput, TooLarge, UnsupportedFormat

MAX_PIXELS = 120_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".heic", ".heif", ".hif",
    ".tif", ".tiff", ".bmp", ".gif",
})  # fmt: skip
JPEG_QUALITY = 90
MAX_JPEG_SIDE = 65_500  # libjpeg's
MAX_SCANS = 100  # a progressive JPEG has about ten, and each is a pass over all of its pixels
JPEG_REDUCTIONS = {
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
VIDEO = re.compile(
    rb"....ftyp(isom|iso\d|mp4\d|avc1|M4V.|qt  |3g|dash|XAVC|MSNV)"  # MP4 and QuickTime
    rb"|....(moov|mdat|wide)"  # QuickTime from before `ftyp`
    rb"|\x1a\x45\xdf\xa3"  # Matroska and WebM
    rb"|RIFF....AVI |FLV\x01|\x30\x26\xb2\x75"  # AVI, Flash and Windows Media
    rb"|\0\0\x01[\xba\xb3]|(....)?\x47(.{187}(....)?\x47){3}",  # MPEG's program and transport streams
    re.DOTALL,
)
DAMAGED = "The image file is damaged or cut off. Save or send it again."
DECODER_ERRORS = (
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    RuntimeError,
    TypeError,
    LookupError,
    OverflowError,
    struct.error,
)

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
if Image.MAX_IMAGE_PIXELS:  # Pillow's own guard stays, but would warn of images that are within ours
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# Editors leave megabytes of history in a PNG. Pillow's bound on all of a file's text together stays.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 16 * 2**20)

Detail = Callable[[int, int], float]
"""From an upright width and height to the share of that resolution that the caller needs."""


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


@dataclass(frozen=True)
class Header:
    """`size` is upright; `orientation` is the EXIF value that makes the stored pixels so."""

    size: tuple[int, int]
    orientation: int
    media_type: str


def header(data: bytes, *, max_pixels: int = MAX_PIXELS) -> Header:
    """What a file says of itself before its pixels, which are not decoded."""
    with _opened(data, max_pixels) as image:
        orientation = _orientation(image)
        media_type = "image/jpeg" if image.format == "MPO" else image.get_format_mimetype()
        return Header(
            _upright_size(image, orientation), orientation, media_type or "application/octet-stream"
        )


def decode(data: bytes, *, max_pixels: int = MAX_PIXELS, detail: Detail | None = None) -> Picture:
    """Read an image file, or its first frame, as upright sRGB.

    With `detail`, the pixels may be reduced, but never below what it asks for. It is called once, before
    any pixel is decoded.
    """
    with _opened(data, max_pixels) as image:
        if image.mode == "RGB" and image.tile and "RGB;16" in str(image.tile[0].args):
            return from_pillow(_deep_colour(image, data), detail)
        if image.format not in ("JPEG", "MPO") or image.mode == "CMYK":
            return from_pillow(image, detail)
        # OpenCV runs the same JPEG library, but straight into an array, which saves a quarter of the time.
        orientation = _orientation(image)
        size = _upright_size(image, orientation)
        most = _reduction(size, detail)
        flags = next(flag for factor, flag in JPEG_REDUCTIONS.items() if factor <= most)
        rgb = cv2.imdecode(
            np.frombuffer(data, np.uint8), flags | cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
        )
        if rgb is None:
            raise InvalidInput(DAMAGED)
        stored = srgb.from_profile(np.asarray(rgb, np.uint8), image.info.get("icc_profile"))
        return Picture(_upright(stored, orientation), size)


def from_pillow(image: Image.Image, detail: Detail | None = None) -> Picture:
    """A Pillow image of any mode as upright sRGB."""
    factor = _reduction(_upright_size(image, _orientation(image)), detail)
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
    return (
        resize(pixels, (max(1, round(width * scale)), max(1, round(height * scale)))) if scale < 1 else pixels
    )


def halve(pixels: Pixels) -> Pixels:
    """The mean of each 2 × 2 block. An odd last row or column is left out."""
    rows, columns = (max(1, length // 2) for length in pixels.shape[:2])
    return resize(pixels[: 2 * rows, : 2 * columns], (columns, rows))


def over_black(rgb: Pixels, alpha: Pixels) -> Pixels:
    return _cv(cv2.multiply(rgb, cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB), scale=1 / 255))


@contextmanager
def _opened(data: bytes, max_pixels: int) -> Iterator[ImageFile.ImageFile]:
    """An image of an allowed format and size. Whatever its decoder raises becomes a clear refusal."""
    if not data:
        raise InvalidInput("The image is empty. Send the bytes of an image file.")
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise Image.DecompressionBombError
            if image.format in ("HEIF", "AVIF") and not _boxes_are_whole(data):
                raise InvalidInput(DAMAGED)
            if image.info.get("progressive") and _scans(data) > MAX_SCANS:
                raise InvalidInput(DAMAGED)
            yield image
    except Image.DecompressionBombError as error:
        limit = min(max_pixels, 2 * (Image.MAX_IMAGE_PIXELS or max_pixels))
        raise TooLarge(f"The image has more than {limit / 1e6:g} megapixels. Scale it down.") from error
    except UnidentifiedImageError as error:
        if any(accepts and accepts(data[:16]) for _, accepts in map(Image.OPEN.__getitem__, FORMATS)):
            raise InvalidInput(DAMAGED) from error
        if VIDEO.match(data):
            raise UnsupportedFormat(
                "This is a video, and Foveate reads still images. Send its frames, which "
                "`ffmpeg -i VIDEO -vf fps=1 frame-%05d.jpg` writes."
            ) from error
        raise UnsupportedFormat(
            "This is not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP or GIF image."
        ) from error
    except (*DECODER_ERRORS, cv2.error) as error:
        raise InvalidInput(DAMAGED) from error


def _deep_colour(image: Image.Image, data: bytes) -> Image.Image:
    """Pillow would keep only the upper 8 of 16 bits, which leaves a 12-bit camera's picture nearly black."""
    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    if values is None:
        raise InvalidInput(DAMAGED)
    upright = Image.fromarray(srgb.byte_levels(values))
    upright.info["icc_profile"] = image.info.get("icc_profile")
    return upright


def _boxes_are_whole(data: bytes) -> bool:
    """Whether a HEIF container holds all of its pixels: libheif silently paints missing tiles green."""
    start = 0
    while start + 16 <= len(data):
        length, kind, long_length = struct.unpack_from(">I4sQ", data, start)
        if (length := long_length if length == 1 else length) < 8:  # it runs to the end of the file
            break
        start += length
        if start > len(data):
            return kind not in (b"mdat", b"meta", b"moov")  # some phones append data of their own
    return True


def _scans(data: bytes) -> int:
    """A JPEG's start-of-scan markers, less twice as many as chance would put into an attached video."""
    return data.count(b"\xff\xda") - len(data) // 2**15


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


def _reduction(size: tuple[int, int], detail: Detail | None) -> int:
    """The largest whole factor by which an image may be reduced."""
    return max(1, min(int(1 / max(detail(*size), 1e-9)), *size)) if detail else 1


def _cv(result: cv2.typing.MatLike) -> Pixels:
    """OpenCV's result under the type that it has here."""
    return np.asarray(result, np.uint8)
