import io
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import psutil
import pytest
from PIL import ExifTags, Image

from foveate.core.errors import InvalidInput, TooLarge, Unavailable
from foveate.core.imaging import heif, images
from tests.pictures import saved

RGB = np.kron(np.random.default_rng(0).integers(0, 256, (2, 3, 3), np.uint8), np.ones((32, 32, 1), np.uint8))


def heic(pixels, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file, quality=90, chroma=444, **options)
    return file.getvalue()


def is_like(picture, rgb):
    return picture.rgb.shape == rgb.shape and np.abs(picture.rgb - rgb.astype(int)).mean() < 3


def helpers():
    return [child for child in psutil.Process().children() if str(heif.HELPER) in child.cmdline()]


def test_it_is_decoded_upright_and_with_its_transparency():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    sideways = heic(np.ascontiguousarray(np.rot90(RGB)), exif=exif.tobytes())
    assert images.header(sideways) == images.Header((96, 64), 1, "image/heic")
    assert is_like(images.decode(sideways), RGB)
    alpha = np.where(np.arange(96) < 48, 255, 0).astype(np.uint8) * np.ones((64, 1), np.uint8)
    assert np.abs(images.decode(heic(np.dstack([RGB, alpha]))).alpha - alpha.astype(int)).mean() < 3


def test_libheif_is_never_loaded_into_the_callers_process(tmp_path):
    (tmp_path / "a.heic").write_bytes(heic(RGB))
    program = """
import sys, foveate, psutil
assert foveate.load().detect(sys.argv[1]).image.width == 96
assert not [m.path for m in psutil.Process().memory_maps() if "libheif" in m.path or "x265" in m.path]
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "a.heic"], check=True)


def test_each_thread_gets_its_own_image():
    pixels = [np.roll(RGB, 32 * n, 1) for n in range(3)] * 3
    with ThreadPoolExecutor(3) as pool:
        assert all(map(is_like, pool.map(images.decode, map(heic, pixels)), pixels, strict=True))


def test_a_bad_file_or_a_dead_helper_harms_no_later_image():
    whole = heic(RGB)
    for bad in whole[:200], whole[:-20], whole[:12] + bytes(500):
        with pytest.raises(InvalidInput, match="damaged"):
            images.decode(bad)
    with pytest.raises(TooLarge):
        images.decode(whole, max_pixels=1000)
    assert helpers()
    for helper in helpers():
        helper.kill()
        helper.wait()
    assert is_like(images.decode(whole), RGB)


def test_a_helper_is_not_told_the_servers_keys(monkeypatch):
    monkeypatch.setenv("FOVEATE_API_KEY", "secret")
    monkeypatch.setattr(heif, "_idle", type(heif._idle)())
    images.decode(heic(RGB))
    assert not any("FOVEATE_API_KEY" in helper.environ() for helper in helpers())


def test_a_decoder_that_does_not_start_is_not_blamed_on_the_file(monkeypatch, tmp_path):
    monkeypatch.setattr(heif, "_idle", type(heif._idle)())
    monkeypatch.setattr(heif, "HELPER", tmp_path / "missing.py")
    with pytest.raises(Unavailable, match="pillow-heif"):
        images.decode(heic(RGB))


@pytest.mark.parametrize(
    ("primaries", "transfer", "stored", "shown"),
    [
        (1, 13, (200, 100, 50), (200, 100, 50)),
        (12, 13, (234, 51, 35), (255, 0, 0)),  # sRGB's red in Display P3, as CSS Color 4 gives it
        (12, 13, (200, 100, 50), (215, 93, 31)),
        (1, 8, (55, 55, 55), (128, 128, 128)),
        (9, 16, (97, 97, 97), (104, 104, 104)),  # the grey cards of BT.2408: 26 of 203 nits
        (9, 18, (97, 97, 97), (101, 101, 101)),
    ],
)
def test_its_code_points_say_what_its_colours_are(primaries, transfer, stored, shown):
    pixels = np.full((64, 64, 3), stored, np.uint8)
    space = {"color_primaries": primaries, "transfer_characteristics": transfer}
    avif, tag = saved(pixels, "AVIF", quality=100, speed=10), struct.pack(">8sHH", b"colrnclx", 1, 13)
    assert tag in avif
    for file in (
        heic(pixels, matrix_coefficients=6, full_range_flag=1, **space),
        avif.replace(tag, struct.pack(">8sHH", b"colrnclx", primaries, transfer)),
    ):
        assert images.decode(file).rgb[32, 32].tolist() == pytest.approx(shown, abs=7)
