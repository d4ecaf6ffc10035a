import numpy as np
import pytest
import skimage.data

from foveate.core import boxes
from foveate.core.errors import InvalidInput
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture
from foveate.core.retrieval.encoders import open_encoder
from tests import pictures

PHOTOS = [getattr(skimage.data, name)() for name in ("astronaut", "chelsea", "coffee", "rocket")]


@pytest.fixture(params=["htm", pytest.param("deep", marks=pytest.mark.slow)])
def encoder(request):
    return open_encoder(request.param)


def test_a_smaller_cropped_mirrored_copy_finds_its_photo(encoder):
    stored = np.array([encoder.describe(Picture.of(photo)).vectors[0] for photo in PHOTOS])
    copies = [images.fit(photo[20:, :-30][:, ::-1].copy(), 200) for photo in PHOTOS]
    scores = np.vstack([encoder.query(Picture.of(copy)) for copy in copies]) @ stored.T
    assert scores.argmax(1).tolist() == [0, 1, 2, 3]
    assert scores.diagonal().min() > 0.6


def test_an_image_matches_itself_exactly(encoder):
    picture = Picture.of(PHOTOS[2])
    assert encoder.query(picture)[0] @ encoder.describe(picture).vectors[0] == pytest.approx(1, abs=1e-5)


def test_another_view_of_an_object_finds_its_box_in_a_large_image(encoder):
    rng = np.random.default_rng(0)
    objects, rgb = [pictures.cutout(label, rng) for label in pictures.LABELS], pictures.ground(rng)
    xyxy = boxes.as_boxes(
        [pictures.paste(rgb, each, 20 + 160 * i, 150 * i) for i, each in enumerate(objects)]
    )
    large = pictures.jpeg(images.resize(rgb, (2048, 2048)))
    described = encoder.describe(images.decode(large, decode_scale=encoder.decode_scale))
    for each, box in zip(objects, 4 * xyxy, strict=True):
        other = pictures.ground(rng)
        region = boxes.as_boxes(pictures.paste(other, np.rot90(each), 200, 200))
        best = (described.vectors @ encoder.query(Picture.of(other), region)[0]).argmax()
        assert boxes.iou(described.xyxy[[best]], box[None]) > 0.5


@pytest.mark.parametrize("shape", [(1, 1), (8, 10_000), (300, 200)])
@pytest.mark.parametrize("grey", [0, 255])
def test_any_image_gets_unit_vectors(encoder, shape, grey):
    described = encoder.describe(Picture.of(np.full((*shape, 3), grey, np.uint8)))
    assert described.xyxy[0].tolist() == [0, 0, shape[1], shape[0]]
    assert described.vectors.dtype == np.float32
    assert described.vectors.shape == (len(described.xyxy), encoder.dimensions)
    assert np.linalg.norm(described.vectors, axis=1) == pytest.approx(1)


@pytest.mark.parametrize("region", [[50, 50, 50, 80], [900, 0, 950, 50], [80, 80, 20, 20], [np.nan, 0, 9, 9]])
def test_a_region_without_pixels_is_refused(region):
    with pytest.raises(InvalidInput, match="no pixel of the 600 × 400 image"):
        open_encoder("htm").query(Picture.of(PHOTOS[2]), boxes.as_boxes(region))


def test_a_stored_id_opens_the_same_encoder_and_an_unknown_one_is_refused():
    assert open_encoder("htm-1").descriptor is open_encoder("htm").descriptor
    with pytest.raises(InvalidInput, match="no descriptor 'htm-2'"):
        open_encoder("htm-2")
