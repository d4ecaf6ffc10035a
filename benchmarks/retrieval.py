"""Search by object beside search by whole image, and the time that describing an image takes.

    python -m benchmarks.retrieval [--cutouts DIR] [--backgrounds DIR] [--peer ONNX] [--descriptor htm]

`--cutouts` has a folder of transparent images for each class, and `--backgrounds` holds photos. Without them,
the objects are the shipped models' emoji and the backgrounds are composed clutter. Each scene holds eight
objects. A query is the crop of one object in a new view on a new background, and a hit is a scene that
holds that very object.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.timings.peer import pass_seconds
from foveate.core import parallel
from foveate.core.arrays import Pixels
from foveate.core.datasets.archive import Archive, Limits
from foveate.core.datasets.reading import read_dataset
from foveate.core.imaging import crops, images
from foveate.core.imaging.images import Picture
from foveate.core.retrieval.encoders import DESCRIPTORS, Description, Encoder, open_encoder
from foveate.core.synthesis import clutter, copy_paste
from foveate.core.synthesis.copy_paste import Composite
from foveate.core.synthesis.sprites import Sprite
from tools.pictures import class_folders

SIDE, OBJECT_SIDE, OBJECTS_PER_SCENE = 512, 128, 8
SCENES_PER_OBJECT = 16  # on average, so that ten hits are possible
RESULTS = 10


def read_sprites(folder: Path, count: int, rng: Generator) -> list[Sprite]:
    with Archive(folder, Limits()) as archive:
        examples = read_dataset(archive).examples
        return [Sprite.of(examples[i], n) for n, i in enumerate(rng.permutation(len(examples))[:count])]


def grounds(folder: Path | None, rng: Generator) -> Callable[[], Pixels]:
    if folder is None:
        return lambda: clutter.background(clutter.bundled_photos(), SIDE, rng)
    with Archive(folder, Limits()) as archive:
        photos = [
            images.resize(images.decode(archive.read(name)).rgb, (SIDE, SIDE)) for name in archive.images
        ]
    return lambda: photos[rng.integers(len(photos))]


def index(encoder: Encoder, files: Sequence[bytes]) -> list[Description]:
    with parallel.pool() as each:
        return list(
            each(lambda file: encoder.describe(images.decode(file, decode_scale=encoder.decode_scale)), files)
        )


def precisions(
    encoder: Encoder,
    scenes: Sequence[Composite],
    described: Sequence[Description],
    queries: Sequence[Composite],
) -> tuple[float, float]:
    """Precision at 10 with the windows, and with the whole-image vectors alone."""
    hits = []
    for query in queries:
        [crop] = crops.cut(query.rgb, query.xyxy)
        [vector] = encoder.query(Picture.of(crop))
        holds = np.array([query.sprites[0] in scene.sprites for scene in scenes])
        scores = np.array([[(each.vectors @ vector).max(), each.vectors[0] @ vector] for each in described])
        hits.append(holds[np.argsort(-scores, axis=0)[:RESULTS]].mean(0))
    by_object, by_whole = np.mean(hits, axis=0)
    return by_object, by_whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cutouts", type=Path)
    parser.add_argument("--backgrounds", type=Path)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--descriptor", choices=list(DESCRIPTORS))
    parser.add_argument("--objects", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    rng = np.random.default_rng(options.seed)
    sprites = read_sprites(options.cutouts or class_folders(), options.objects, rng)
    ground = grounds(options.backgrounds, rng)

    def scene(chosen: Sequence[int]) -> Composite:
        return copy_paste.compose(ground(), [(sprites[i], OBJECT_SIDE) for i in chosen], True, rng)

    count = len(sprites) * SCENES_PER_OBJECT // OBJECTS_PER_SCENE
    scenes = [scene(rng.permutation(len(sprites))[:OBJECTS_PER_SCENE].tolist()) for _ in range(count)]
    queries = [scene([i]) for i in range(len(sprites))]
    files = [images.encode(each.rgb) for each in scenes]
    for name in [options.descriptor] if options.descriptor else DESCRIPTORS:
        encoder = open_encoder(name)
        index(encoder, files[:2])
        wall, cpu = time.perf_counter(), time.process_time()
        described = index(encoder, files)
        wall, cpu = (time.perf_counter() - wall) / count, (time.process_time() - cpu) / count
        by_object, by_whole = precisions(encoder, scenes, described, queries)
        windows = np.mean([len(each.xyxy) - 1 for each in described])
        beside = f", {wall / pass_seconds(options.peer):.2f} peer passes" if options.peer else ""
        print(f"{name}: precision at {RESULTS} {by_object:.3f} by object, {by_whole:.3f} by whole image")
        print(
            f"  {windows:.1f} windows and {wall * 1000:.1f} ms a scene ({cpu * 1000:.1f} ms of CPU){beside}"
        )


if __name__ == "__main__":
    main()
