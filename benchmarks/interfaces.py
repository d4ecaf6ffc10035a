"""What each way in adds to detection in process, on a folder of photos. Start-up is left out.

    python -m benchmarks.interfaces [--photos FOLDER] [--model demo] [--rounds 5]

Every way works on as many images at once as there are cores, and so does the reference, which only reads
each file, decodes it and detects. The ways take turns, and each figure is the median of its ratios.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

import foveate
from benchmarks.service.processes import Server
from benchmarks.timings.clock import command as in_process
from foveate.app.cli import files
from foveate.app.services.registry import find_pretrained
from foveate.core import parallel
from foveate.core.imaging import images
from tools.samples import SAMPLES

COUNT = 200
SIZE = 1280, 960
REFERENCE = "in process"

Way = Callable[[list[Path]], object]


def write_photos(folder: Path) -> list[Path]:
    """Frames of a webcam's size: a sample scene, somewhere on an enlarged copy of itself."""
    rng, scenes = np.random.default_rng(0), [Image.open(path) for path in sorted(SAMPLES.glob("*.jpg"))]
    for n in range(COUNT):
        scene, (left, top) = scenes[n % len(scenes)], rng.integers(0, 400, 2).tolist()
        photo = scene.resize(SIZE, Image.Resampling.BILINEAR)
        photo.paste(scene, (left, top))
        photo.save(folder / f"{n}.jpg", quality=90)
    return files.expand([folder])


def ways(name: str, client: foveate.Client, server: Server) -> dict[str, Way]:
    detector, model = find_pretrained(None)[name].served.model.detector, foveate.load(name)

    def on_every_core(work: Callable[[Path], object]) -> Way:
        def run(paths: list[Path]) -> object:
            with parallel.pool() as each:
                return list(each(work, paths))

        return run

    def command(*options: str) -> Way:
        def run(paths: list[Path]) -> None:
            in_process("detect", *paths, "--model", name, *options)

        return run

    def deepstack(path: Path) -> object:
        return server.http.post(
            f"/v1/vision/custom/{name}", files={"image": path.read_bytes()}
        ).raise_for_status()

    return {
        REFERENCE: on_every_core(
            lambda p: detector.detect(images.decode(p.read_bytes(), decode_scale=detector.decode_scale))
        ),
        "Python API": lambda paths: list(model.detect_many(paths)),
        "command line": command(),
        "Client.detect_many": lambda paths: list(client.detect_many(paths, name)),
        "Client.detect": on_every_core(lambda path: client.detect(path, name)),
        "command line, --url": command("--url", server.url),
        "DeepStack's route": on_every_core(deepstack),
    }


def seconds(way: Way, paths: list[Path], clock: Callable[[], float]) -> float:
    """The time for all the photos, less that of a run on a few, which holds the start-up."""
    few = paths[: 2 * parallel.core_count()]
    start, _, middle, _, end = clock(), way(few), clock(), way(paths), clock()
    return ((end - middle) - (middle - start)) * len(paths) / (len(paths) - len(few))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("--photos", type=Path, help=f"a folder of your own; by default {COUNT} are made")
    parser.add_argument("--model", default="demo", help="a shipped model")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--cpu", action="store_true", help="count client's and server's CPU time: for a busy machine"
    )
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server(Path(scratch) / "server", worker=False) as server,
        foveate.Client(server.url) as client,
    ):
        paths = files.expand([arguments.photos]) if arguments.photos else write_photos(Path(scratch))
        served = psutil.Process(server.process.pid)
        clock = (
            (lambda: time.process_time() + sum(served.cpu_times()[:2]))
            if arguments.cpu
            else time.perf_counter
        )
        timed = ways(arguments.model, client, server)
        for way in timed.values():
            way(paths[:8])
        rounds = [
            {name: seconds(way, paths, clock) for name, way in timed.items()} for _ in range(arguments.rounds)
        ]
    print(
        f"{len(paths)} photos, {parallel.core_count()} cores, {'CPU' if arguments.cpu else 'wall-clock'} time"
    )
    for name in timed:
        each = statistics.median(times[name] for times in rounds) / len(paths)
        added = statistics.median(times[name] / times[REFERENCE] - 1 for times in rounds)
        print(f"{name:22}{each * 1000:7.2f} ms a photo{added:+8.0%}")


if __name__ == "__main__":
    main()
