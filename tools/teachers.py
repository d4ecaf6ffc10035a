"""Pseudo-labels a folder of photos with two teachers: DETR boxes whole things, and SAM 2 outlines anything.

Each photo's objects are kept in the cache, so a run that was stopped goes on where it was. SAM 2 needs
PyTorch and `transformers`, and takes about a second of one core for a photo.
"""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from foveate.core import boxes, examples, parallel
from foveate.core.arrays import Floats, Pixels
from foveate.core.boxes import Boxes
from foveate.core.imaging import images
from foveate.core.postprocess.nms import Nms
from foveate.core.pretrained import blocks, detr
from tools.npm import CACHE

SAM, SAM_REVISION = "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"
PHOTO_SIDE, DETR_SIDE, SAM_SIDE, MASK_SIDE = 640, 448, 512, 256
MIN_OBJECTNESS, MAX_THINGS = 0.7, 12
ROUNDS, POINTS_PER_ROUND = 3, 14
MIN_PREDICTED_IOU = 0.55
MIN_STABILITY = 0.72  # the IoU of a mask's cuts at logits of 1 and of -1
MIN_PIXELS = 12  # of a mask
MIN_FILL = 0.2  # of its box; a mask with less is scattered over several things
SAME_OBJECT = Nms(iou=0.75, inside=1)

Masks = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class LabelledPhoto:
    """Boxes are in pixels of `rgb`. The first `things` are DETR's, and the rest SAM's own: also parts."""

    path: Path
    xyxy: Boxes
    things: int
    packed_masks: Pixels

    @cached_property
    def rgb(self) -> Pixels:
        return _decoded(self.path)

    def alpha(self, index: int) -> Pixels:
        """One object's mask, as large as `rgb`."""
        mask = np.unpackbits(self.packed_masks[index], -1) * np.uint8(255)
        return np.asarray(cv2.resize(mask, self.rgb.shape[1::-1]), np.uint8)


def labelled_photos(folder: Path) -> list[LabelledPhoto]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in images.SUFFIXES)
    return parallel.map(
        _labelled, paths, lambda done, _: print(f"labelled {done:.1%}", end="\r", file=sys.stderr)
    )


def _labelled(path: Path) -> LabelledPhoto:
    name = examples.identify(path.read_bytes())
    if not (file := CACHE / "objects" / f"{name}.npz").exists():
        xyxy, things, masks = _objects(_decoded(path), np.random.default_rng(list(name.encode())))
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f"{name}-draft.npz")
        np.savez_compressed(draft, xyxy=xyxy, things=things, masks=np.packbits(masks, -1))
        draft.replace(file)
    with np.load(file) as stored:
        return LabelledPhoto(path, stored["xyxy"], int(stored["things"]), stored["masks"])


def _decoded(path: Path) -> Pixels:
    return images.fit(images.decode(path.read_bytes()).rgb, PHOTO_SIDE)


def _objects(rgb: Pixels, rng: Generator) -> tuple[Boxes, int, Masks]:
    """SAM is prompted with DETR's boxes, and then with points on detail that no small mask covers yet."""
    things, segmenter = _things(rgb), Segmenter(rgb)
    masks, scores = list(segmenter.of_boxes(things) > 0), []
    grey = cv2.cvtColor(images.resize(rgb, (MASK_SIDE, MASK_SIDE)), cv2.COLOR_RGB2GRAY)
    chances = cv2.blur(np.abs(cv2.Laplacian(grey, cv2.CV_64F)), (9, 9)) + 4
    for _ in range(ROUNDS):
        cells = rng.choice(chances.size, POINTS_PER_ROUND, p=chances.ravel() / chances.sum())
        points = (np.c_[cells % MASK_SIDE, cells // MASK_SIDE] + 0.5) / MASK_SIDE
        for logits, predicted_ious in zip(*segmenter.of_points(points), strict=True):
            chances[min(logits > 0, key=np.count_nonzero)] *= 0.1
            for each, iou in zip(logits, predicted_ious, strict=True):
                if iou > MIN_PREDICTED_IOU and (mask := _object_mask(each)) is not None:
                    masks.append(mask)
                    scores.append(iou)
    xyxy = boxes.as_boxes([*things, *map(_box, masks[len(things) :])])
    strength = np.array([*np.linspace(3, 2, len(things)), *scores], np.float32)
    kept = SAME_OBJECT.keep(xyxy * MASK_SIDE, strength)
    stacked = np.array(masks, bool).reshape(-1, MASK_SIDE, MASK_SIDE)
    return boxes.as_boxes(xyxy[kept] * (rgb.shape[1::-1] * 2)), int((kept < len(things)).sum()), stacked[kept]


def _things(rgb: Pixels) -> Boxes:
    """DETR's normalised boxes, the surest first."""
    size = detr.input_size(rgb.shape[1], rgb.shape[0], DETR_SIDE)
    queries = detr.network()(images.resize(rgb, size))
    best = np.argsort(-queries.objectness)[:MAX_THINGS]
    sure = queries.xyxy[best[queries.objectness[best] > MIN_OBJECTNESS]]
    return boxes.clip(boxes.as_boxes(sure / (size * 2)), 1, 1)


def _object_mask(logits: Floats) -> Masks | None:
    """The mask less its specks, or None if it is unstable or shows no countable thing."""
    if (logits > 1).sum() < max(MIN_STABILITY * (logits > -1).sum(), MIN_PIXELS):
        return None
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    areas = statistics[1:, cv2.CC_STAT_AREA]
    mask = np.append(False, areas > 0.1 * areas.max())[np.asarray(pieces, int)]
    is_inside = mask[2:-2, 2:-2].sum() == mask.sum()  # what touches the frame is mostly sky, wall or ground
    return mask if is_inside and mask.mean() >= MIN_FILL * boxes.areas(_box(mask)) else None


def _box(mask: Masks) -> Boxes:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.array([left, top, left + width, top + height], np.float32) / np.float32(MASK_SIDE)


class Segmenter:
    """SAM 2 (Ravi et al. 2024) on one photo. Prompts are normalised, and masks are logits."""

    def __init__(self, rgb: Pixels) -> None:
        import torch

        pixels = (images.resize(rgb, (SAM_SIDE, SAM_SIDE)) - blocks.IMAGENET_MEAN) / blocks.IMAGENET_DEVIATION
        self._embeddings = _sam().get_image_embeddings(torch.tensor(pixels).permute(2, 0, 1)[None].bfloat16())

    def of_boxes(self, xyxy: Boxes) -> Floats:
        if not len(xyxy):
            return np.zeros((0, MASK_SIDE, MASK_SIDE), np.float32)
        return self._masks("input_boxes", xyxy, several=False)[0][:, 0]

    def of_points(self, xy: NDArray[np.float64]) -> tuple[Floats, Floats]:
        """Three readings of each point, from a part to the whole, and the predicted IoU of each."""
        return self._masks("input_points", xy[:, None], several=True)

    def _masks(self, kind: str, prompts: NDArray[Any], *, several: bool) -> tuple[Floats, Floats]:
        import torch

        given = {kind: torch.tensor(prompts[None] * SAM_SIDE).bfloat16()}
        outputs = _sam()(image_embeddings=self._embeddings, multimask_output=several, **given)
        logits = torch.nn.functional.interpolate(outputs.pred_masks[0].float(), MASK_SIDE, mode="bilinear")
        return logits.numpy(), outputs.iou_scores[0].float().numpy()


@blocks.once
def _sam() -> Any:
    import torch
    from transformers import Sam2Config, Sam2Model

    torch.set_num_threads(1)  # photos are labelled side by side
    config = Sam2Config.from_pretrained(SAM, revision=SAM_REVISION)
    config.prompt_encoder_config.image_size = SAM_SIDE
    config.vision_config.backbone_feature_sizes = [[SAM_SIDE // stride] * 2 for stride in (4, 8, 16)]
    return (
        Sam2Model.from_pretrained(SAM, config=config, revision=SAM_REVISION)
        .bfloat16()
        .eval()
        .requires_grad_(False)
    )
