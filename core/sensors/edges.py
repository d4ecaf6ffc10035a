"""The shape feature of the 2018 paper, section 2.2."""

from dataclasses import dataclass
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from foveate.core.arrays import Floats, Pixels
from foveate.core.sensors.fields import Planes, flatten
from foveate.core.sensors.spaces import grey

WEAK_EDGE_FRACTION = 0.4  # of the upper threshold; the customary ratio


@dataclass(frozen=True)
class Canny:
    """Patches of a binary edge map. The paper gives no parameters.

    `threshold` is the Sobel magnitude at which an edge starts; raising it or `blur` drops faint edges.
    """

    kind: Literal["canny"] = "canny"
    threshold: Annotated[float, Field(ge=1, le=1000)] = 150
    blur: Annotated[float, Field(ge=0.1, le=8)] = 0.5

    def planes(self, rgb: Pixels) -> Planes:
        smooth = cv2.GaussianBlur(grey(rgb), (0, 0), self.blur)
        edges = cv2.Canny(smooth, WEAK_EDGE_FRACTION * self.threshold, self.threshold, L2gradient=True)
        return (edges[..., None] > 0).astype(np.float32)

    def patterns(self, fields: Planes) -> Floats:
        return flatten(fields)
