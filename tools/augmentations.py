"""Makes a few thousand stock pictures stand for any object, cut out by any hand and seen by any camera."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from foveate.core.arrays import Pixels
from foveate.core.fast.pyramid import MAX_SIZE
from foveate.core.imaging import images
from foveate.core.recipes.fast.scenes import IGNORED_ABOVE, SCENE_SIDE, Scene
from foveate.core.sampling import any_of
from foveate.core.synthesis import clutter
from foveate.core.synthesis.sprites import SPRITE_SIDE, VISIBLE, Sprite, trimmed
from tools import stock

SHELVES: dict[stock.Shelf, float] = {"things": 0.45, "drawings": 0.4, "emoji": 0.15}
CRISP_GROUNDS = 0.55  # the rest are the clutter that users' trainings have


def any_sprite(rng: Generator) -> Sprite:
    shelf = list(SHELVES)[rng.choice(len(SHELVES), p=list(SHELVES.values()))]
    # Spindly objects are the hardest to box in one piece, so they come more often.
    drawn = [any_of(stock.shelf(shelf), rng) for _ in range(rng.choice([1, 1, 3]))]
    rgba = min(drawn, key=lambda each: each[..., 3].mean()).copy()
    if rng.random() < (0.5 if shelf == "emoji" else 0.15):
        rgba = _with_limbs(rgba, rng)
    if rng.random() < (0.2 if shelf == "things" else 0.75):
        rgba[..., :3] = _textured(rgba[..., :3], rng)
    rgba[..., :3] = _recoloured(rgba[..., :3], rng)
    if rng.random() < 0.2:
        rgba[..., :3] = cv2.GaussianBlur(rgba[..., :3], (0, 0), rng.uniform(0.5, 1.5))
    if rng.random() < 0.4:
        rgba = _squashed(rgba, rng)
    if rng.random() < 0.3:
        rgba = _lassoed(rgba, rng)
    if rng.random() < 0.25:  # an object that was really there has the camera's blur at its edge too
        rgba = np.pad(rgba, ((3, 3), (3, 3), (0, 0)))
        alpha = cv2.GaussianBlur(rgba[..., 3], (0, 0), rng.uniform(0.5, 1.5))
        rgba[..., 3] = np.minimum(rgba[..., 3], alpha)
    rgba = np.dstack([images.over_black(rgba[..., :3], rgba[..., 3]), rgba[..., 3]])
    return Sprite(images.fit(trimmed(rgba), SPRITE_SIDE), 0, "")


def any_ground(rng: Generator) -> Pixels:
    if rng.random() > CRISP_GROUNDS:
        return clutter.background(stock.shelf("photos"), SCENE_SIDE, rng)
    background = _crisp_photo(rng)
    for _ in range(rng.poisson(0.8)):  # people and furniture: too large to be objects at this level
        outline = any_of(stock.shelf("things"), rng)[..., 3].copy()
        zoom = MAX_SIZE * rng.uniform(IGNORED_ABOVE, 4) / max(outline.shape)
        middle = np.divide(outline.shape[::-1], 2)
        matrix = np.asarray(cv2.getRotationMatrix2D(tuple(middle), rng.normal(0, 30), zoom), np.float64)
        matrix[:, 2] += rng.uniform(0, SCENE_SIDE, 2) - middle
        fraction = np.float32(cv2.warpAffine(outline, matrix, background.shape[:2]) - np.float32(128)) * (
            zoom / 255
        )
        fraction = np.clip(fraction + 0.5, 0, 1, dtype=np.float32)
        background = np.asarray(
            cv2.blendLinear(_crisp_photo(rng), background, fraction, 1 - fraction), np.uint8
        )
    return background


def photographed(scene: Scene, rng: Generator) -> Scene:
    """Objects and ground share one light, lens and file format, so those do not give the objects away."""
    rgb = scene.rgb
    if rng.random() < 0.15:
        fallen = np.roll(scene.instances > 0, rng.integers(-5, 6, 2).tolist(), (0, 1)).view(np.uint8)
        shade = cv2.blur(fallen * np.uint8(rng.integers(60, 180)), (int(rng.integers(3, 10)),) * 2)
        rgb = images.over_black(rgb, np.asarray(255 - shade * (scene.instances == 0), np.uint8))
    if rng.random() < 0.25:
        rgb = _recoloured(rgb, rng)
    if rng.random() < 0.35:
        rgb = _sharpened(rgb, rng.uniform(-1, 0.8))
    if rng.random() < 0.25:
        file = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 98))])[1]
        rgb = np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR), np.uint8)
    return replace(scene, rgb=rgb)


def _crisp_photo(rng: Generator) -> Pixels:
    """A level of a pyramid is sharp to its last pixel. On softer grounds, sharpness gives objects away."""
    part = clutter.photo(stock.shelf("photos"), SCENE_SIDE, rng, rng.uniform(0.75, 1.25))
    gain = rng.uniform(0.95, 1.2)
    stark = np.asarray(cv2.addWeighted(part, gain, part, 0, (1 - gain) * 110), np.uint8)
    return _sharpened(stark, rng.uniform(0, 1.2))


def _sharpened(rgb: Pixels, amount: float) -> Pixels:
    """Blurred, if `amount` is negative."""
    return np.asarray(
        cv2.addWeighted(rgb, 1 + amount, cv2.GaussianBlur(rgb, (3, 3), 0), -amount, 0), np.uint8
    )


def _recoloured(rgb: Pixels, rng: Generator) -> Pixels:
    """Real objects are duller than drawings, and many are dark or grey."""
    colour = np.clip(rng.uniform(-0.2, 2), 0, 1.2)
    mix = np.eye(3)[rng.permutation(3) if rng.random() < 0.4 else np.arange(3)] * colour + (1 - colour) / 3
    dark, light = max(0, rng.uniform(-40, 40)), min(255, rng.uniform(150, 360))
    tones = dark + (light - dark) * np.linspace(0, 1, 256) ** np.exp(rng.normal(0.1, 0.3))
    return np.asarray(cv2.LUT(cv2.transform(rgb, mix), tones.astype(np.uint8)), np.uint8)


def _textured(rgb: Pixels, rng: Generator) -> Pixels:
    skin = clutter.photo(stock.shelf("photos"), SPRITE_SIDE, rng, rng.uniform(1, 3))
    skin = skin[: rgb.shape[0], : rgb.shape[1]]
    base, grain = (rgb, skin) if rng.random() < 0.75 else (skin, rgb)
    weight = rng.uniform(0.2, 1)
    return np.asarray(cv2.addWeighted(base, 1, grain, weight, -weight * grain.mean()), np.uint8)


def _squashed(rgba: Pixels, rng: Generator) -> Pixels:
    image = Image.fromarray(rgba).rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
    image = image.resize((image.width, round(image.height * rng.uniform(0.4, 1))), Image.Resampling.BOX)
    return trimmed(np.array(image.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)))


def _lassoed(rgba: Pixels, rng: Generator) -> Pixels:
    """Cut along a rough polygon, which takes a little of the old ground with it."""
    rgba = np.pad(rgba, ((4, 4), (4, 4), (0, 0)))
    grown = cv2.dilate((rgba[..., 3] > VISIBLE).view(np.uint8), np.ones((int(rng.integers(1, 6)),) * 2))
    outlines = cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    mask, slack = np.zeros_like(grown), rng.uniform(0.7, 2.5)
    cv2.fillPoly(mask, [cv2.approxPolyDP(each, slack, True) for each in outlines], 255, cv2.LINE_AA)
    photo = any_of(stock.shelf("photos"), rng)
    colour = (255, 255, 255) if rng.random() < 0.4 else tuple(any_of(photo[len(photo) // 2], rng).tolist())
    background = Image.new("RGBA", mask.shape[::-1], colour)
    background.alpha_composite(Image.fromarray(rgba))
    return np.dstack([np.asarray(background)[..., :3], mask]).astype(np.uint8)


def _with_limbs(rgba: Pixels, rng: Generator) -> Pixels:
    """A smaller body, from which a few bent lines of its own colours stick out, some with a knob."""
    body = images.fit(rgba, round(SPRITE_SIDE * rng.uniform(0.35, 0.75)))
    corner = rng.integers(SPRITE_SIDE - np.array(body.shape[1::-1]) + 1)
    inside = np.argwhere(body[..., 3] > 200)
    if not len(inside):
        return rgba
    canvas = np.zeros((SPRITE_SIDE, SPRITE_SIDE, 4), np.uint8)
    for row, column in inside[rng.integers(len(inside), size=rng.integers(1, 5))]:
        root, tip = corner + np.array([column, row]), rng.uniform(8, SPRITE_SIDE - 8, 2)
        knee = (root + tip) / 2 + rng.normal(0, 8, 2)
        colour, width = [*body[row, column, :3].tolist(), 255], int(rng.integers(2, 11))
        cv2.polylines(canvas, [np.array([root, knee, tip], np.int32)], False, colour, width)
        if rng.random() < 0.4:
            knob = (tip.tolist(), rng.uniform((6, 10), (14, 50)).tolist(), rng.uniform(0, 180))
            cv2.ellipse(canvas, knob, colour, cv2.FILLED)
    whole = Image.fromarray(canvas)
    whole.alpha_composite(Image.fromarray(body), (int(corner[0]), int(corner[1])))
    return np.array(whole)
