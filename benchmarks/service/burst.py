"""The server's peak memory when many very large photos arrive at once.

python -m benchmarks.service.burst [--photos 15] [--megapixels 48] [--format JPEG]
"""

import argparse
import io
import math
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.service.load import SCENE
from benchmarks.service.processes import Server
from foveate.app.api.pool import TRIM_SECONDS
from foveate.app.settings import MB

GRAIN = 8  # levels of noise, which make the file as large as a camera's


def large_photo(megapixels: float, format: str) -> bytes:
    height = round(math.sqrt(megapixels * 1e6 * 3 / 4))
    pixels = np.array(
        Image.open(io.BytesIO(SCENE)).resize((height * 4 // 3, height), Image.Resampling.BILINEAR)
    )
    np.minimum(pixels, 255 - GRAIN, out=pixels)
    pixels += (
        np.random.default_rng(0).integers(0, GRAIN, (*pixels.shape[:2], 1), np.uint8)
        if format == "JPEG"
        else 0
    )
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, quality=95, compress_level=1)
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=15)
    parser.add_argument("--megapixels", type=float, default=48)
    parser.add_argument("--format", choices=["JPEG", "PNG"], default="JPEG")
    options = parser.parse_args()
    photo = large_photo(options.megapixels, options.format)
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), worker=False) as server:
        idle, start = server.memory(), time.perf_counter()
        with ThreadPoolExecutor(options.photos) as callers:
            replies = callers.map(
                lambda _: server.http.post("/v1/detect", content=photo, timeout=600), range(options.photos)
            )
            statuses = Counter(reply.status_code for reply in replies)
        seconds, peak = time.perf_counter() - start, server.peak_memory()
        time.sleep(3 * TRIM_SECONDS)
        print(f"{options.photos} photos of {len(photo) // MB} MB: {dict(statuses)} in {seconds:.1f} s")
        print(f"memory: {idle // MB} MB idle, {peak // MB} MB at the peak, {server.memory() // MB} MB after")


if __name__ == "__main__":
    main()
