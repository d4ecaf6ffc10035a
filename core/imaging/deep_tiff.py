"""TIFFs of more than 8 bits. Pillow and OpenCV garble planar ones, and Pillow refuses floats in colour."""

import math
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image, ImageFile

if TYPE_CHECKING:
    from tifffile import TiffPage

INVERTED, GREY, RGB = 0, 1, 2  # photometric interpretations
PREMULTIPLIED, STRAIGHT = 1, 2  # extra samples that are alpha
COMPRESSIONS = (1, 5, 8, 32773, 32946, 50000)  # none, LZW, Deflate, PackBits, old Deflate and Zstandard


class DeepTiffFile(ImageFile.ImageFile):
    """The first page. Opening any other TIFF raises `SyntaxError`, which leaves it to Pillow.

    `decoded_bytes` counts all bands and whole tiles, which may be far more than the image needs.
    """

    format = "DEEP_TIFF"

    def _open(self) -> None:
        import tifffile  # it takes 30 ms

        assert self.fp
        try:
            page: TiffPage = tifffile.TiffFile(self.fp).pages.first
        except ValueError as error:
            raise SyntaxError from error
        if not _is_deep(page):
            raise SyntaxError
        self._page, self._size, self._mode = page, (int(page.imagewidth), int(page.imagelength)), "F"
        self.decoded_bytes = math.prod([*page.chunks, *page.chunked, np.dtype(page.dtype).itemsize])
        self.custom_mimetype = "image/tiff"
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = int(page.tags.valueof(ExifTags.Base.Orientation, 1))
        self.info |= {"exif": exif.tobytes(), "icc_profile": page.iccprofile}

    def values(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Grey `(h, w)` or colour `(h, w, 3)` as stored, and any alpha, from 0 to 1.

        Of several bands that are not said to be colours, the first three count as such.
        """
        page = self._page
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        bands = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        top = 1 if bands.dtype.kind == "f" else 2**page.bitspersample - 1
        kind = page.extrasamples[0] if page.extrasamples else None
        colours = 3 if page.photometric == RGB or (bands.shape[2] > 2 and not kind) else 1
        values = top - bands[..., :colours] if page.photometric == INVERTED else bands[..., :colours]
        alpha = None
        if kind in (PREMULTIPLIED, STRAIGHT):
            alpha = np.nan_to_num(bands[..., colours] / np.float32(top)).clip(0, 1)
            if kind == PREMULTIPLIED:
                values = (values / np.maximum(alpha, 1e-6)[..., None]).clip(0, top).astype(bands.dtype)
        return values if colours == 3 else values[..., 0], alpha


def _is_deep(page: TiffPage) -> bool:
    is_real = page.dtype is not None and page.dtype.kind in "uif" and page.dtype.itemsize > 1
    is_known = page.photometric in (INVERTED, GREY, RGB) and page.compression in COMPRESSIONS
    return is_real and is_known and page.samplesperpixel >= (3 if page.photometric == RGB else 1)
