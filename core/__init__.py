"""The algorithms: arrays in, arrays out. Images are RGB `uint8` and boxes are pixel `xyxy`."""

import os

# These two libraries report their use to their makers, unless told otherwise before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
