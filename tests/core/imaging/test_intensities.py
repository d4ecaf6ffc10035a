import numpy as np
import pytest
from PIL import Image

import foveate
from foveate.core import examples
from foveate.core.errors import InvalidInput, TooLarge
from foveate.core.imaging import images
from foveate.core.imaging.intensities import IntensityRange
from tests import pictures
from tests.pictures import png, tiff

RGB = pictures.scene(np.random.default_rng(0), ["disc", "star"], (160, 96), side=56).rgb
GREY = np.asarray(Image.fromarray(RGB).convert("L"))
RAMP = np.tile(np.linspace(0, 1, 160), (96, 1))


def grey(values, **options):
    return images.decode(tiff(values, "minisblack"), **options).rgb[..., 0].astype(int)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "zstd"])
@pytest.mark.parametrize(
    "layout", [{}, {"planarconfig": "separate"}, {"tile": (32, 32)}, {"byteorder": ">"}], ids=str
)
@pytest.mark.parametrize(
    ("dtype", "gain"), [("u2", 257), ("u2", 16), ("f2", 1 / 255), ("f4", 1), ("f8", 1 / 255)]
)
def test_a_deep_tiff_equals_its_eight_bit_twin(compression, layout, dtype, gain):
    values = (RGB * float(gain)).astype(dtype)
    values = np.moveaxis(values, 2, 0) if "planarconfig" in layout else values
    data = tiff(values, compression=compression, predictor=bool(compression), **layout)
    assert images.header(data).media_type == "image/tiff"
    assert np.abs(images.decode(data).rgb - RGB.astype(int)).max() <= 1


def test_a_deep_tiff_keeps_its_transparency_and_its_polarity():
    alpha = np.broadcast_to(np.uint16(np.arange(160) < 80) * 65535, GREY.shape)
    picture = images.decode(tiff(np.dstack([RGB * np.uint16(16), alpha]), extrasamples=["unassalpha"]))
    assert np.array_equal(picture.alpha, alpha // 257)
    assert np.abs(picture.rgb[:, :80] - RGB[:, :80].astype(int)).max() <= 1
    assert np.array_equal(images.decode(tiff(~(GREY * np.uint16(257)), "miniswhite")).rgb[..., 0], GREY)


def test_many_bands_count_against_the_limit():
    data = tiff(np.zeros((96, 160, 60), np.uint16), "minisblack", planarconfig="contig", compression="zlib")
    with pytest.raises(TooLarge, match="bands"):
        images.header(data, max_pixels=96 * 160)


@pytest.mark.parametrize("stuck", [np.s_[40, 40], np.s_[0, 0], np.s_[10:12, 20:22], np.s_[:, 70]], ids=str)
def test_stuck_pixels_change_no_other(stuck):
    clean = GREY * np.uint16(16)
    faulty, others = clean.copy(), np.ones(clean.shape, bool)
    faulty[stuck], others[stuck] = 65535, False
    assert np.array_equal(grey(faulty)[others], grey(clean)[others])
    assert np.array_equal(images.decode(png(faulty)).rgb[..., 0], grey(faulty))


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [(29_300, 31_000, "u2"), (7_600, 8_300, "u2"), (18, 37, "f4"), (-1000, 900, "i2")],
)
def test_values_far_from_zero_fill_the_grey_levels(low, high, dtype):
    assert np.abs(grey((low + RAMP * (high - low)).astype(dtype)) - RAMP * 255).max() <= 1.5


def test_noise_alone_is_not_stretched_and_missing_values_are_black():
    assert np.ptp(grey(np.random.default_rng(0).integers(30_000, 30_010, (96, 160), np.uint16))) <= 10
    assert grey(np.where(RAMP < 0.5, np.nan, 20 + RAMP).astype(np.float32))[0, [0, 80, 159]].tolist() == [
        0,
        0,
        255,
    ]


def test_a_value_is_the_same_grey_in_all_frames_that_a_range_holds():
    frames = [(30_000 + RAMP * span).astype(np.uint16) for span in (1000, 2000)]
    common = examples.common_intensities([examples.photo(png(frame), "", [], []) for frame in frames])
    assert common == IntensityRange(30_000, 32_000)
    assert np.abs(grey(frames[0], intensities=common) - RAMP * 127.5).max() <= 1
    assert np.array_equal(grey(frames[0] + 9000, intensities=common), grey(frames[0]))


def test_a_model_reads_later_frames_as_it_read_its_examples(tmp_path):
    rng = np.random.default_rng(0)

    def frame(count, flame=0):
        values = rng.normal(30_000, 8, (160, 240))
        corners = [(20 + 70 * i, int(rng.integers(40, 110))) for i in range(count)]
        for x, y in corners:
            values[y : y + 36, x : x + 36] += 900
        values[:6, :6] += flame
        return values.astype(np.uint16), [("body", (x, y, x + 36, y + 36)) for x, y in corners]

    foveate.train([frame(2) for _ in range(4)], preset="fast").save(tmp_path / "warm.safetensors")
    model = foveate.load(tmp_path / "warm.safetensors")
    beside_a_flame, _ = frame(3, flame=30_000)
    for image in (beside_a_flame, png(beside_a_flame), Image.fromarray(beside_a_flame)):
        assert model.detect(image).counts == {"body": 3}
    assert model.detect(frame(0)[0]).counts == {}
    assert model.evaluate([frame(3, flame=30_000)]).recall == 1


def test_floats_outside_their_range_are_named():
    with pytest.raises(InvalidInput, match=r"from -0\.25 to 1\.0000001"):
        foveate.load().detect(np.array([[-0.25, 1.0000001]]))
