"""EXIF orientation: how stored pixels, and points on them, are made upright."""

import re

import cv2
import numpy as np
from PIL import ExifTags, Image

from foveate.core.arrays import Pixels
from foveate.core.imaging.image_files import DECODER_ERRORS

UPRIGHTING = {  # transpose, then mirror left to right, then top to bottom
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
INVERSES = {6: 8, 8: 6}  # each of the others undoes itself
XMP_KEYS = ("xmp", "XML:com.adobe.xmp")
XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([1-8])')


def of(image: Image.Image) -> int:
    """EXIF's alone. Pillow would fall back on XMP's, which browsers, Qt and OpenCV ignore."""
    return _in_exif(image) or 1


def undoing_xmp(image: Image.Image) -> int:
    """The orientation that leads from what Pillow shows back to the stored pixels, if XMP turns them."""
    xmp = image.info.get("xmp")
    match = XMP_ORIENTATION.search(xmp) if isinstance(xmp, bytes) and not _in_exif(image) else None
    return INVERSES.get(int(match[1]), int(match[1])) if match else 1


def pending(image: Image.Image) -> int:
    """What is left to do to Pillow's pixels. It turns a TIFF itself, and then by XMP too."""
    return undoing_xmp(image) if image.format == "TIFF" else of(image)


def transposes(orientation: int) -> bool:
    return UPRIGHTING[orientation][0]


def upright(pixels: Pixels, orientation: int) -> Pixels:
    transpose, mirror, invert = UPRIGHTING[orientation]
    turned = cv2.transpose(pixels) if transpose else pixels
    return np.asarray(cv2.flip(turned, int(mirror) - 2 * (mirror and invert)) if mirror or invert else turned)


def upright_points(points: np.ndarray, orientation: int) -> np.ndarray:
    """Points `(n, 2)` in normalised coordinates."""
    transpose, *mirrored = UPRIGHTING[orientation]
    points = points[:, ::-1] if transpose else points
    return np.where(mirrored, 1 - points, points)


def _in_exif(image: Image.Image) -> int | None:
    try:
        if tags := getattr(image, "tag_v2", None):  # a TIFF's
            value = tags.get(ExifTags.Base.Orientation)
        else:  # the base method, because a PNG's own would decode the whole image in search of the tag
            value = Image.Image.getexif(_without_xmp(image)).get(ExifTags.Base.Orientation)
    except DECODER_ERRORS:  # viewers show a photo with broken EXIF as it is stored
        return None
    return int(value) if value in UPRIGHTING else None


def _without_xmp(image: Image.Image) -> Image.Image:
    if image.info.keys().isdisjoint(XMP_KEYS):
        return image
    bare = Image.Image()
    bare.info = {key: value for key, value in image.info.items() if key not in XMP_KEYS}
    return bare
