"""The attention of the 2018 paper, section 4: its figure 3 from top to bottom. It learns nothing."""

from dataclasses import dataclass
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from foveate.core.arrays import Floats
from foveate.core.attention.contrast import attention_cues, patch_means, saliency_map
from foveate.core.attention.regions import region_map, stable_keypoints
from foveate.core.attention.windows import centroids, clamp, merge, regional_maxima
from foveate.core.detections import AttentionMaps, Detections
from foveate.core.htm.network import WINDOW
from foveate.core.imaging.images import Picture
from foveate.core.imaging.tiling import require_short_sides
from foveate.core.sensors.spaces import grey


@dataclass(frozen=True)
class Saliency:
    """Each field is a choice that the paper leaves open. Lengths are in pixels.

    - `patch`: the side of an attention patch, and so of a cell of every map.
    - `eigenvalues`, `floor`: t and the least eigenvalue; see `contrast.suppression_factor`.
    - `resamplings`: k. More of them keep only larger keypoints.
    - `region_weight`: what the map of regions counts in the combined map, where each cue counts 1.
    - `smoothing`: σ of the blur before maxima are sought. Raising it gives fewer maxima for one object.
    - `lowest_peak`: as a fraction of the highest. Raising it drops faint objects and clutter.
    - `merge_distance`: centroids closer than this become one window.
    """

    patch: Literal[8, 16, 32] = 8
    eigenvalues: Annotated[int, Field(ge=1, le=3)] = 1
    floor: Annotated[float, Field(ge=0, le=1)] = 0.01
    resamplings: Annotated[int, Field(ge=1, le=8)] = 2
    region_weight: Annotated[float, Field(ge=0, le=100)] = 1
    smoothing: Annotated[float, Field(ge=16, le=64)] = 28
    lowest_peak: Annotated[float, Field(ge=0, le=1)] = 0.12
    merge_distance: Annotated[float, Field(ge=32, le=WINDOW)] = 64
    kind: Literal["saliency"] = "saliency"

    def decode_scale(self, width: int, height: int) -> float:
        """Windows are 128 pixels of the image as given, so all of it is needed."""
        require_short_sides(width, height)
        return 1

    def windows(self, picture: Picture) -> Detections:
        return self.attention_maps(picture).windows

    def attention_maps(self, picture: Picture) -> AttentionMaps:
        require_short_sides(*picture.size)
        cues = attention_cues(patch_means(picture.rgb, self.patch))
        points = stable_keypoints(grey(picture.rgb), self.resamplings)
        regions = _to_unit(region_map(points, (cues.shape[0], cues.shape[1]), 1 / self.patch))
        combined = _to_unit(cues.sum(-1) + np.float32(self.region_weight) * regions)
        sharp = saliency_map(cues, self.eigenvalues, self.floor)
        saliency = _to_unit(np.asarray(cv2.GaussianBlur(sharp, (0, 0), self.smoothing / self.patch)))

        maxima, heights = regional_maxima(saliency, self.lowest_peak)
        middles = self.patch * centroids(combined, maxima, WINDOW // self.patch)
        merged, salience = merge(middles, heights, self.merge_distance)
        windows = Detections.windows(
            clamp(merged, WINDOW, picture.rgb.shape[1], picture.rgb.shape[0]), salience
        )
        maps = {"saliency": saliency, "combined": combined, "regions": regions}
        maps |= dict(zip(("intensity", "colour", "texture"), np.moveaxis(cues, -1, 0), strict=True))
        return AttentionMaps(maps, self.patch * maxima, middles, windows)


def _to_unit(values: Floats) -> Floats:
    return np.asarray(values / (values.max() or 1), np.float32)
