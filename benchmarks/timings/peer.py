"""The yardstick: another detector's ONNX network for 512² images, bare or behind Foveate's HTTP layer.

python -m benchmarks.timings.peer NETWORK serve ...
"""

import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import onnxruntime

from benchmarks.timings.clock import median_seconds
from foveate.app import cli
from foveate.core.detections import Detections
from foveate.core.detector import Detector
from foveate.core.imaging import images
from foveate.core.imaging.images import Picture

SIDE = 512
PASSES = 40


def pass_seconds(network: Path) -> float:
    """One forward pass on every core, with no decoding, resizing or suppression."""
    session = onnxruntime.InferenceSession(network)
    feed = {session.get_inputs()[0].name: np.random.default_rng(0).random((1, 3, SIDE, SIDE), np.float32)}
    return median_seconds([partial(session.run, None, feed)] * PASSES)


def main() -> None:
    """The `foveate` command, with every detection replaced by a pass of the peer whose output is not read."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the server already runs a request on each core
    session = onnxruntime.InferenceSession(sys.argv.pop(1), options)

    def detect(detector: Detector, picture: Picture, *_: object) -> Detections:
        planes = images.resize(picture.rgb, (SIDE, SIDE)).transpose(2, 0, 1)[None] / np.float32(255)
        session.run(None, {session.get_inputs()[0].name: planes})
        return Detections.windows([])

    with mock.patch.multiple(Detector, detect=detect, decode_scale=lambda _, *size: SIDE / max(size)):
        cli.main()


if __name__ == "__main__":
    main()
