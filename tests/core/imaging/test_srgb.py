import sys

import numpy as np
from PIL import ImageCms

from foveate.core.imaging import srgb

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# The same profile for one channel, whose curve is the identity: its greys are linear light.
CURVE = SRGB.index(b"para")
LINEAR_GREY = (
    (SRGB[:CURVE] + b"curv" + bytes(8) + SRGB[CURVE + 12 :])
    .replace(b"RGB ", b"GRAY")
    .replace(b"rTRC", b"kTRC")
)


def test_a_grey_profile_is_obeyed():
    assert srgb.from_profile(np.full((2, 2, 3), 128, np.uint8), LINEAR_GREY).tolist() == [[[188] * 3] * 2] * 2


def test_a_grey_profile_does_not_take_the_colour_from_a_picture():
    rgb = np.array([[[128, 128, 128], [200, 30, 30]]], np.uint8)
    assert np.array_equal(srgb.from_profile(rgb, LINEAR_GREY), rgb)


def test_an_oversized_profile_is_not_kept_in_memory():
    profile = bytes(srgb.MAX_PROFILE_BYTES + 1)
    holders = sys.getrefcount(profile)
    srgb.from_profile(np.zeros((1, 1, 3), np.uint8), profile)
    assert sys.getrefcount(profile) == holders
