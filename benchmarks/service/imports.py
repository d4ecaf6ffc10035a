"""Importing zips: the time for many examples, and the worker's memory while it indexes many images.

python -m benchmarks.service.imports [--examples 1800] [--images 10000] [--descriptor htm]
"""

import argparse
import io
import itertools
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.service.load import EXAMPLES, SCENE
from benchmarks.service.processes import Server
from foveate.app.settings import MB

CUTOUT_SIDE = 128


def distinct(originals: dict[str, bytes], count: int) -> Iterator[tuple[str, bytes]]:
    """Copies that differ in bytes after the image's end, so that each is a new image to the service."""
    for i, (name, data) in zip(range(count), itertools.cycle(originals.items())):
        yield f"{Path(name).parent}/{i}{Path(name).suffix}", data + str(i).encode()


def cutouts() -> dict[str, bytes]:
    found = {}
    for path in sorted((EXAMPLES / "dataset").rglob("*.png")):
        Image.open(path).resize((CUTOUT_SIDE, CUTOUT_SIDE)).save(file := io.BytesIO(), "PNG")
        found[f"{path.parent.name}/{path.name}"] = file.getvalue()
    return found


def run_import(server: Server, path: str, files: Iterable[tuple[str, bytes]]) -> None:
    with tempfile.TemporaryFile() as archive:
        with zipfile.ZipFile(archive, "w") as writer:
            for name, data in files:
                writer.writestr(name, data)
        archive.seek(0)
        worker, memory = server.worker(), []
        start, cpu = time.perf_counter(), sum(worker.cpu_times()[:2])
        id = server.http.post(path, content=archive).raise_for_status().json()["id"]
    while not (job := server.job(id))["finished_at"]:
        memory.append((job["progress"], worker.memory_info().rss / MB))
        time.sleep(0.1)
    seconds, cpu = time.perf_counter() - start, sum(worker.cpu_times()[:2]) - cpu
    count = job["result"]["imported"]["images"]
    print(f"{path}: {count} images in {seconds:.1f} s, {1000 * cpu / count:.1f} core-ms each")
    peaks = [round(max(size for share, size in memory if share <= end)) for end in np.linspace(0.2, 1, 5)]
    print(f"  the worker's peak by each fifth: {peaks} MB; the server: {server.memory() // MB} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=1800)
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--descriptor", choices=["htm", "deep"], default="htm")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder), worker_niceness=0) as server:
        server.wait_for_line("worker ready")
        run_import(server, "/v1/models/many/examples/import", distinct(cutouts(), options.examples))
        server.http.put("/v1/collections/many", json={"descriptor": options.descriptor}).raise_for_status()
        run_import(server, "/v1/collections/many/import", distinct({"scenes/a.jpg": SCENE}, options.images))


if __name__ == "__main__":
    main()
