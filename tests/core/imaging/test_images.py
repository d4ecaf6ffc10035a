import io
import struct

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from foveate.core.errors import InvalidInput, TooLarge, UnsupportedFormat
from foveate.core.imaging import images
from tests import pictures
from tests.pictures import saved

RGB = pictures.scene(np.random.default_rng(0), ["disc", "star"], (160, 96), side=56).rgb
GREY = np.asarray(Image.fromarray(RGB).convert("L"))
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP", "GIF"]


def gap(a, b):
    return np.abs(a.astype(int) - b).mean()


def with_orientation(orientation, format, **options):
    """A file that shows `RGB` upright once its tag is obeyed."""
    image, exif = Image.fromarray(RGB), Image.Exif()
    image.getexif()[274] = {6: 8, 8: 6}.get(orientation, orientation)
    exif[274] = orientation
    return saved(np.asarray(ImageOps.exif_transpose(image)), format, exif=exif, **options)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(format, orientation):
    data = with_orientation(orientation, format, **({"speed": 10} if format == "AVIF" else {}))
    picture = images.decode(data)
    assert picture.size == images.header(data).size == (160, 96)
    assert gap(picture.rgb, RGB) < 6


def test_broken_exif_leaves_the_image_as_stored():
    assert images.decode(saved(RGB, "PNG", exif=b"Exif\0\0nonsense")).size == (160, 96)


@pytest.mark.parametrize(
    ("mode", "format"),
    [("L", "JPEG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("1", "PNG"), ("LA", "PNG")],
)
def test_other_modes_equal_their_rgb_twin(mode, format):
    image = Image.fromarray(RGB).convert(mode)
    picture = images.decode(saved(image, format))
    assert picture.alpha is None
    assert gap(picture.rgb, np.asarray(image.convert("RGB"))) < 4


@pytest.mark.parametrize(
    ("values", "twin", "format"),
    [
        (GREY.astype(np.uint16) * 257, GREY, "PNG"),
        (GREY.astype(np.uint16) // 8 * 257, GREY // 8, "PNG"),
        (GREY.astype(np.uint16) * 16 + 3, GREY, "PNG"),
        ((GREY.astype(np.uint16) * 16 + 3).astype(">u2"), GREY, "TIFF"),
        (GREY.astype(np.float32) / 255, GREY, "TIFF"),
    ],
    ids=["16-bit", "dark 16-bit", "12-bit camera", "big-endian", "float"],
)
def test_deep_grey_equals_its_eight_bit_twin(values, twin, format):
    assert gap(images.decode(saved(values, format)).rgb[..., 1], twin) < 1


@pytest.mark.parametrize("gain", [16, 257], ids=["12-bit camera", "16-bit"])
def test_deep_colour_equals_its_eight_bit_twin(gain):
    values, sideways = RGB.astype(np.uint16) * gain, io.BytesIO()
    tifffile.imwrite(sideways, np.rot90(values), extratags=[(ExifTags.Base.Orientation, "H", 1, 6)])
    for data in (
        *(cv2.imencode(kind, values[..., ::-1])[1].tobytes() for kind in (".png", ".tif")),
        sideways.getvalue(),
    ):
        assert gap(images.decode(data).rgb, RGB) < 1


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_colour_profile_is_obeyed(format):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    assert gap(images.decode(saved(RGB[..., ::-1], format, icc_profile=swapped)).rgb, RGB) < 5
    assert gap(images.decode(saved(RGB, format, icc_profile=b"broken")).rgb, RGB) < 5


@pytest.mark.parametrize("share", [1, 0.4])
def test_colour_under_transparency_has_no_effect(share):
    clean = pictures.cutout("star", np.random.default_rng(0))
    dirty = np.where(clean[..., 3:] == 0, np.array([9, 250, 99, 0], np.uint8), clean)
    a, b = (images.decode(pictures.png(pixels), decode_scale=lambda *_: share) for pixels in (clean, dirty))
    assert np.array_equal(a.rgb, b.rgb)
    assert not a.rgb[a.alpha == 0].any()


@pytest.mark.parametrize("format", ["GIF", "TIFF", "WEBP", "PNG", "MPO"])
def test_the_first_frame_is_read(format):
    data = saved(RGB, format, save_all=True, append_images=[Image.new("RGB", (160, 96))])
    assert gap(images.decode(data).rgb, RGB) < 6


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kept", [0.5, 0.9])
def test_a_cut_off_file_is_refused_as_damaged(format, kept):
    data = saved(RGB, format)
    with pytest.raises(InvalidInput, match="cut off"):
        images.decode(data[: int(kept * len(data))])


def test_a_heif_container_must_hold_its_pixels_but_may_have_a_trailer():
    whole = saved(RGB, "AVIF", speed=10)
    assert images.decode(whole + struct.pack(">I4s", 9999, b"sefd") + bytes(20)).size == (160, 96)
    with pytest.raises(InvalidInput, match="cut off"):
        images.header(whole[:-5])


@pytest.mark.parametrize(
    "data", [b"plain text", b"<svg/>", b"%!PS-Adobe-3.0 EPSF-3.0", saved(RGB, "PPM")], ids=len
)
def test_other_formats_are_refused(data):
    with pytest.raises(UnsupportedFormat):
        images.decode(data)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.filterwarnings("ignore")
def test_mangled_files_decode_or_are_refused(format):
    rng, whole = np.random.default_rng(1), np.frombuffer(saved(RGB[:32, :32], format), np.uint8)
    for _ in range(40):
        data = whole.copy()
        data[rng.integers(min(len(data), 400), size=3)] = rng.integers(256, size=3)
        try:
            picture = images.decode(data.tobytes(), max_pixels=10**6)
        except InvalidInput:
            continue
        assert picture.rgb.shape == (*picture.size[::-1], 3)


def test_the_pixel_limit_is_read_from_the_header():
    data = bytearray(saved(RGB, "BMP"))
    data[18:26] = struct.pack("<ii", 20_000, 20_000)
    with pytest.raises(TooLarge, match="120 megapixels"):
        images.header(bytes(data))
    with pytest.raises(TooLarge, match=r"0\.01 megapixels"):
        images.decode(pictures.png(RGB), max_pixels=10_000)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize(("share", "width"), [(2, 160), (0.51, 160), (0.5, 80), (0.25, 40), (0.125, 20)])
def test_detail_reduces_but_never_below_what_is_asked(format, share, width):
    asked = []
    picture = images.decode(
        with_orientation(6, format), decode_scale=lambda *size: asked.append(size) or share
    )
    assert (asked, picture.size, picture.rgb.shape[1]) == ([(160, 96)], (160, 96), width)
    assert gap(picture.rgb, images.resize(RGB, picture.rgb.shape[1::-1])) < 8


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("size", [(1, 1), (10_000, 8)])
def test_odd_sizes_decode(format, size):
    picture = images.decode(saved(Image.new("RGB", size), format), decode_scale=lambda *_: 0.001)
    assert picture.size == size
    assert picture.rgb.size


def test_encoding_keeps_the_channel_order():
    assert np.array_equal(Image.open(io.BytesIO(images.encode(RGB, "png"))), RGB)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "mp4v"),
        ("a.mov", "mp4v"),
        ("a.avi", "MJPG"),
        ("a.mkv", "mp4v"),
        ("a.ts", "mpg2"),
        ("a.wmv", "WMV2"),
    ],
)
def test_a_video_is_named_as_one(tmp_path, name, codec):
    writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter.fourcc(*codec), 25, (64, 48))
    for shade in range(10):
        writer.write(np.full((48, 64, 3), 20 * shade, np.uint8))
    writer.release()
    with pytest.raises(UnsupportedFormat, match="This is a video"):
        images.decode((tmp_path / name).read_bytes())


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_fault_in_the_caller_is_not_blamed_on_the_file(format):
    with pytest.raises(KeyError):
        images.decode(saved(RGB, format), decode_scale=lambda *_: {}["fault"])


@pytest.mark.parametrize("wanted", [1, 0.6, 0.3, 0.2, 0.05])
@pytest.mark.parametrize(("rows", "columns"), [(91, 157), (90, 158)])
def test_files_and_pixels_are_reduced_alike(wanted, rows, columns, monkeypatch):
    def decoded(data):
        return images.decode(data, decode_scale=lambda *_: wanted).rgb

    jpeg = saved(RGB[:rows, :columns], "JPEG", subsampling=0, quality=95)
    whole = images.decode(jpeg)
    pixels = images.reduced(whole, lambda *_: wanted)
    assert images.reduced(pixels, lambda *_: wanted) is pixels
    assert np.array_equal(decoded(saved(whole.rgb, "PNG")), pixels.rgb)
    assert np.array_equal(decoded(jpeg), pixels.rgb)
    monkeypatch.setattr(images, "MAX_EXACT_PIXELS", 0)
    assert gap(decoded(jpeg), pixels.rgb) < 0.6


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_orientation_in_xmp_alone_is_ignored_as_opencv_ignores_it(format):
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", xmp.decode())
    data = saved(RGB, format, xmp=xmp, pnginfo=notes, tiffinfo={700: xmp})
    picture, header = images.decode(data), images.header(data)
    assert picture.size == header.size == cv2.imdecode(np.frombuffer(data, np.uint8), 1).shape[1::-1]
    assert gap(picture.rgb, RGB) < 6
    assert (header.orientation, header.undoing_xmp) == (1, 8)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str)
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(mode, options):
    data = saved(Image.fromarray(RGB).convert(mode), "JPEG", **options)
    for lost in (1, 2):
        assert np.array_equal(images.decode(data[:-lost]).rgb, images.decode(data).rgb)
    for lost in (12, 60, 400):
        with pytest.raises(InvalidInput, match="cut off"):
            images.decode(data[:-lost], decode_scale=lambda *_: 0.1)
