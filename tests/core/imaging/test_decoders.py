"""Where the decoders' own limits differ from Foveate's."""

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from foveate.core.errors import InvalidInput
from foveate.core.imaging import images
from tests.pictures import saved

RGB = np.full((48, 64, 3), (200, 30, 30), np.uint8)


def test_a_png_with_megabytes_of_an_editors_history_is_read():
    history = PngInfo()
    history.add_text("Raw profile type xmp", "ab" * 2**20, zip=True)
    assert np.array_equal(images.decode(saved(RGB, "PNG", pnginfo=history)).rgb, RGB)


def test_a_jpeg_of_endless_scans_is_refused_but_not_one_with_a_video_attached():
    whole = saved(RGB, "JPEG", progressive=True)
    last_scan = whole[whole.rindex(b"\xff\xda") : -2]
    with pytest.raises(InvalidInput, match="damaged"):
        images.decode(whole[:-2] + last_scan * 200 + whole[-2:])
    assert images.decode(whole + np.random.default_rng(0).bytes(10 * 2**20)).size == (64, 48)


def test_an_image_too_long_for_a_jpeg_is_shrunk_to_fit():
    long = np.asarray(Image.new("RGB", (70_000, 2)))
    assert images.header(images.encode(long)).size == (65_500, 2)
