"""Teaching from boxed photos: accuracy, calibration, false alarms, time, memory and retraining.

    python -m benchmarks.photos SET... [--unrelated DIR] [--preset auto] [--seed 0] [--only PART]

Each SET is a folder with labelled photos in `train/` and `test/`, in any format that Foveate imports.
`--unrelated` is a folder of photos that show none of the sets' objects.
"""

import argparse
import resource
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from foveate.core import evaluation, sampling, training
from foveate.core.datasets.archive import Archive, Limits
from foveate.core.datasets.reading import read_dataset
from foveate.core.detector import Detector
from foveate.core.evaluation import Evaluation
from foveate.core.examples import Example
from foveate.core.imaging import images
from foveate.core.model import Model

TIMED_REQUESTS = 10
ONE_CLASS_PHOTOS = 10
ADDED_PHOTOS = 2
CURVE, CORRECTED_FROM, CORRECTIONS = (1, 3, 10, 30), 10, 3


@contextmanager
def labelled(folder: Path) -> Iterator[list[Example]]:
    with Archive(folder, Limits()) as archive:
        yield [replace(example, split=None) for example in read_dataset(archive).examples]


def timed_training(
    name: str, examples: Sequence[Example], options: argparse.Namespace, cache: Path | None = None
) -> Model:
    wall, cpu = time.perf_counter(), time.process_time()
    model = training.train(examples, options.preset, seed=options.seed, cache=cache)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"  {name}: {time.perf_counter() - wall:.0f} s ({time.process_time() - cpu:.0f} s of CPU), "
        f"peak memory so far {peak:.0f} MB, kept `{model.preset}`. {model.reason}",
        flush=True,
    )
    return model


def described(scores: Evaluation) -> str:
    figures = {
        "AP50": (scores.ap50, scores.ap50_interval),
        "precision": (scores.precision, scores.precision_interval),
        "recall": (scores.recall, scores.recall_interval),
        "calibration error": (scores.calibration_error, None),
    }
    return ", ".join(
        f"{name} {value:.3f}" + (" ({:.2f}–{:.2f})".format(*interval) if interval else "")
        for name, (value, interval) in figures.items()
        if value is not None
    )


def accuracy(model: Model, test: Sequence[Example]) -> None:
    detector = model.detector
    print(f"  as reported: {described(model.evaluation)}")
    listed = described(evaluation.score(detector, test))
    seconds = []
    for example in test[:TIMED_REQUESTS]:
        start = time.perf_counter()
        detector.detect(example.picture(detector.decode_scale))
        seconds.append(time.perf_counter() - start)
    print(f"  test photos: {listed}, {statistics.median(seconds) * 1000:.0f} ms each", flush=True)


def false_alarms(detector: Detector, folder: Path) -> None:
    with Archive(folder, Limits()) as archive:
        fired = [
            name
            for name in archive.images
            if len(detector.detect(images.decode(archive.read(name), decode_scale=detector.decode_scale)))
        ]
        print(f"  fires on {len(fired)} of {len(archive.images)} unrelated photos", *fired[:5], flush=True)


def one_class(examples: Sequence[Example]) -> list[Example]:
    """Ten photos of the label that most photos show, with only its boxes."""
    [(label, _)] = Counter(
        label for example in examples for label in sorted(set(example.labels))
    ).most_common(1)
    chosen = []
    for example in [example for example in examples if label in example.labels][:ONE_CLASS_PHOTOS]:
        own = np.array(example.labels) == label
        chosen.append(replace(example, xyxy=example.xyxy[own], labels=(label,) * int(own.sum()), outlines=()))
    return chosen


def learning_curve(taught: Sequence[Example], test: Sequence[Example], options: argparse.Namespace) -> None:
    """More and more photos, each label's in turn. The ten are also retrained with a few that they fail on."""
    shuffled = sampling.shuffled(taught, np.random.default_rng(options.seed))
    labels = sorted({label for photo in taught for label in photo.labels})
    order = list(
        dict.fromkeys(sampling.round_robin([e for e in shuffled if label in e.labels] for label in labels))
    )
    with tempfile.TemporaryDirectory() as folder:
        for count in CURVE:
            cache = Path(folder) if count == CORRECTED_FROM else None
            accuracy(
                model := timed_training(f"{len(order[:count])} photos", order[:count], options, cache), test
            )
            if cache:
                mistakes = evaluation.score(model.detector, order[count:]).mistakes
                worst = list(dict.fromkeys(mistake.example for mistake in mistakes))[:CORRECTIONS]
                more = order[:count] + [photo for photo in order if photo.id in worst]
                accuracy(timed_training(f"and {len(worst)} corrected", more, options, cache), test)


def measure(folder: Path, options: argparse.Namespace) -> None:
    print(folder.name, flush=True)
    with labelled(folder / "train") as taught, labelled(folder / "test") as test:
        if options.only in (None, "accuracy"):
            accuracy(timed_training("training", taught, options), test)
        if options.only in (None, "retraining"):
            with tempfile.TemporaryDirectory() as cache:
                timed_training(f"without {ADDED_PHOTOS} photos", taught[ADDED_PHOTOS:], options, Path(cache))
                accuracy(timed_training("again with them", taught, options, Path(cache)), test)
        if options.only == "curve":
            learning_curve(taught, test, options)
        if options.only in (None, "alarms") and options.unrelated:
            single = one_class(taught)
            model = timed_training(f"only {single[0].labels[0]!r}", single, options)
            false_alarms(model.detector, options.unrelated)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument("--unrelated", type=Path)
    parser.add_argument("--preset", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["accuracy", "retraining", "alarms", "curve"])
    options = parser.parse_args()
    for folder in options.sets:
        measure(folder, options)


if __name__ == "__main__":
    main()
