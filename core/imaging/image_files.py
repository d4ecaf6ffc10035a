"""Opening an image file: its format, and the checks that come before any pixel is decoded."""

import io
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import product
from typing import Any

import cv2
import numpy as np
from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    ImageFile,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from foveate.core.errors import InvalidInput, TooLarge, UnsupportedFormat
from foveate.core.imaging import cicp, heif
from foveate.core.imaging.deep_tiff import DeepTiffFile

PLUGINS = (
    JpegImagePlugin.JpegImageFile, PngImagePlugin.PngImageFile, WebPImagePlugin.WebPImageFile,
    AvifImagePlugin.AvifImageFile, TiffImagePlugin.TiffImageFile, BmpImagePlugin.BmpImageFile,
    GifImagePlugin.GifImageFile,
)  # fmt: skip
# Not through `Image.open`, whose limit on pixels belongs to the program that imports Foveate.
READERS: list[tuple[Callable[..., ImageFile.ImageFile], Any]] = [
    (DeepTiffFile, Image.OPEN["TIFF"][1]),
    *(Image.OPEN[plugin.format] for plugin in PLUGINS),
    (heif.HeifImageFile, heif.accepts),
]
MAX_SCANS = 100  # a progressive JPEG has about ten, and each is a pass over all of its pixels
MAX_BYTES_PER_PIXEL = 8  # on average over the limit on pixels: a TIFF may have any number of bands
END_MARKER, PADDINGS = b"\xff\xd9", (bytes(64), b"\xa5" * 64)
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
ORIENTING_TEXTS = (b"Raw profile type exif\0", b"exif\0", b"XML:com.adobe.xmp\0\0")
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
    OSError, SyntaxError, ValueError, EOFError, RuntimeError, TypeError, LookupError, ArithmeticError,
    struct.error, cv2.error,
)  # fmt: skip


def open_image(data: bytes, max_pixels: int) -> ImageFile.ImageFile:
    """An image of an allowed format and size, whose pixels have yet to be loaded."""
    if not data:
        raise InvalidInput("The image is empty. Send the bytes of an image file.")
    image = _identified(_without_bulk(data) if data.startswith(PNG_SIGNATURE) else data)
    if image.width * image.height > max_pixels:
        raise _too_large(max_pixels)
    if isinstance(image, DeepTiffFile) and image.decoded_bytes > MAX_BYTES_PER_PIXEL * max_pixels:
        raise TooLarge(
            f"The TIFF holds more than {MAX_BYTES_PER_PIXEL * max_pixels / 1e6:g} MB of values. "
            "Scale it down, or leave out bands."
        )
    if image.format == "AVIF":
        image.info["cicp"] = cicp.of_avif(data)
    if image.format in ("HEIF", "AVIF") and not _boxes_are_whole(data):
        raise InvalidInput(DAMAGED)
    if image.info.get("progressive") and _scans(data) > MAX_SCANS:
        raise InvalidInput(DAMAGED)
    return image


def with_end_marker(jpeg: bytes, *, is_progressive: bool) -> bytes:
    """A JPEG that lacks only that, as some cameras send it. It is whole if what follows changes no pixel."""
    jpeg = jpeg.removesuffix(END_MARKER[:1])
    if is_progressive and not _has_all_scans(jpeg):
        raise InvalidInput(DAMAGED)
    # Given the marker, libjpeg would paint missing rows grey. A progressive file cannot be shown without it.
    files = (jpeg + padding + END_MARKER * is_progressive for padding in PADDINGS)
    with decoding():
        one, other = (cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED) for file in files)
    if one is None or other is None or not np.array_equal(one, other):
        raise InvalidInput(DAMAGED)
    return jpeg + END_MARKER


@contextmanager
def decoding() -> Iterator[None]:
    """Blames the file for whatever a decoder raises. Put nothing but the decoder's call inside."""
    try:
        yield
    except Image.DecompressionBombError as error:  # GIF and TIFF check Pillow's limit by themselves
        raise _too_large(2 * (Image.MAX_IMAGE_PIXELS or 0)) from error
    except DECODER_ERRORS as error:
        raise InvalidInput(DAMAGED) from error


def _identified(data: bytes) -> ImageFile.ImageFile:
    if not (candidates := [read for read, accepts in READERS if accepts(data[:16])]):
        if VIDEO.match(data):
            raise UnsupportedFormat(
                "This is a video, and Foveate reads still images. Send its frames, which "
                "`ffmpeg -i VIDEO -vf fps=1 frame-%05d.jpg` writes."
            )
        raise UnsupportedFormat("This is not a JPEG, PNG, WebP, AVIF, HEIC, TIFF, BMP or GIF image.")
    with decoding():
        for read in candidates[:-1]:  # AVIF and HEIC share a brand, and TIFF has two readers
            with suppress(SyntaxError):
                return read(io.BytesIO(data))
        return candidates[-1](io.BytesIO(data))


def _too_large(max_pixels: int) -> TooLarge:
    return TooLarge(f"The image has more than {max_pixels / 1e6:g} megapixels. Scale it down.")


def _without_bulk(png: bytes) -> bytes:
    """Leaves out the compressed notes that Pillow would refuse: editors keep megabytes of history there."""
    kept, copied, start, has_profile = [], 0, len(PNG_SIGNATURE), False
    while start + 8 <= len(png):
        length, kind = struct.unpack_from(">I4s", png, start)
        body, end = start + 8, start + length + 12
        if kind == b"iCCP":
            bulky, has_profile = has_profile or _is_bulky_profile(png[body : end - 4]), True
        else:
            bulky = kind in (b"zTXt", b"iTXt") and not png.startswith(ORIENTING_TEXTS, body)
        if bulky:
            kept.append(png[copied:start])
            copied = end
        start = end
    return b"".join([*kept, png[copied:]])


def _is_bulky_profile(chunk: bytes) -> bool:
    with suppress(zlib.error):
        limit = PngImagePlugin.MAX_TEXT_CHUNK
        return len(zlib.decompressobj().decompress(chunk.partition(b"\0\0")[2], limit)) >= limit
    return False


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


def _has_all_scans(jpeg: bytes) -> bool:
    """Whether a progressive JPEG has begun to send the last bit of each component's 64 coefficients."""
    frame = jpeg[jpeg.rfind(b"\xff\xc2") :]
    finished: set[tuple[int, int]] = set()
    for scan in frame.split(b"\xff\xda")[1:]:
        header = scan[: int.from_bytes(scan[:2])]
        if 8 <= len(header) < len(scan) and not header[-1] & 0xF:
            finished.update(product(header[3:-3:2], range(header[-3], header[-2] + 1)))
    return len(finished) == 64 * int.from_bytes(frame[9:10])
