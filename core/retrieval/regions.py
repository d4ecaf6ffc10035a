"""Region proposals that are indexed beside the whole image, so that one object in clutter can be found."""

import numpy as np

from foveate.core import boxes
from foveate.core.boxes import Boxes
from foveate.core.fast.learned_attention import LearnedAttention
from foveate.core.fast.pyramid import Pyramid
from foveate.core.imaging.images import Picture
from foveate.core.postprocess.nms import Nms

PYRAMID = Pyramid(scale=1e-6, side=256)  # the same work for every image: objects from a twelfth of its length
MAX_WINDOWS = 10
MIN_SALIENCE = 0.12
MAX_AREA = 0.7  # of the image's area; the whole image stands for anything larger


def propose(attention: LearnedAttention, picture: Picture) -> Boxes:
    """The most salient windows, in pixels of the picture's full size."""
    windows = attention.windows(picture)
    xyxy = picture.at_full_size(windows.xyxy)
    kept = (windows.confidence >= MIN_SALIENCE) & (boxes.extents(xyxy).min(1) >= 1)
    kept &= boxes.areas(xyxy) <= MAX_AREA * np.prod(picture.size)
    return np.asarray(xyxy[kept][Nms().keep(xyxy[kept], windows.confidence[kept])[:MAX_WINDOWS]])
