"""Reruns both papers, and writes their tables and pictures. docs/papers.md explains them."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from benchmarks.experiments import data, detection, features, pictures, report
from benchmarks.experiments.data import SplitBy, Views
from benchmarks.experiments.detection import Trial
from benchmarks.experiments.measures import Figures
from foveate.core.errors import FoveateError
from tools.pictures import class_folders

SINGLES = 300  # test views that are shown alone, and again shifted
QUICK_FRACTION = 4  # a quick run shows a quarter of the objects
FEATURE_SPLITS = 2


@dataclass(frozen=True)
class Experiment:
    """`objects` are placed in the scenes of each ground and order, in each of `splits`."""

    method: Callable[[Trial], dict[str, Figures]]
    splits: int
    objects: int = 96
    by: SplitBy = "view"


EXPERIMENTS = {
    "paper": Experiment(detection.paper, 10),
    "paper-unseen": Experiment(detection.paper, 3, by="object"),
    "narrow": Experiment(partial(detection.paper, recipe="narrow σ"), 2),
    "two-levels": Experiment(partial(detection.paper, recipe="2 levels"), 2),
    "three-levels": Experiment(partial(detection.paper, recipe="3 levels"), 2),
    "templates": Experiment(detection.templates, 2, objects=48),
    "hog": Experiment(partial(detection.cascade, feature="HOG"), 2, objects=48),
    "lbp": Experiment(partial(detection.cascade, feature="LBP"), 2, objects=48),
    "haar": Experiment(partial(detection.cascade, feature="Haar"), 2, objects=48),
    "fast": Experiment(detection.fast, 1),
    "fast-unseen": Experiment(detection.fast, 1, by="object"),
}
NAMES = (*EXPERIMENTS, "features")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.experiments", description=__doc__)
    parser.add_argument("--cutouts", type=Path, help="a folder per class of cut-outs, for the 2018 paper")
    parser.add_argument("--classes", type=Path, help="a folder per class of images, for the 2013 paper")
    parser.add_argument("--quick", action="store_true", help="one split each, with fewer scenes")
    parser.add_argument(
        "--only", nargs="+", choices=NAMES, default=NAMES, metavar="NAME", help=", ".join(NAMES)
    )
    parser.add_argument("--resume", action="store_true", help="keep the trials that the folder already holds")
    parser.add_argument("--out", type=Path, default=Path("results/experiments"), help="default: %(default)s")
    options = parser.parse_args(arguments)
    for folder in filter(None, (options.cutouts, options.classes)):
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    try:
        run(**vars(options))
    except FoveateError as error:
        raise SystemExit(str(error)) from error


def run(
    cutouts: Path | None, classes: Path | None, quick: bool, only: list[str], resume: bool, out: Path
) -> None:
    objects: Callable[[], Views] = cache(lambda: data.read_cutouts(cutouts or class_folders()))
    scenery: Callable[[], Views] = cache(lambda: data.read_classes(classes or class_folders()))
    if "features" in only:
        scenery()  # a wrong folder should stop the run now, not at its end

    def trial(name: str, seed: int) -> dict[str, Figures]:
        if name == "features":
            return features.classify(scenery(), seed)
        plan, cut = EXPERIMENTS[name], QUICK_FRACTION if quick else 1
        measured = plan.method(Trial.of(objects(), plan.by, seed, plan.objects // cut, SINGLES // cut))
        return {method + report.BY_OBJECT * (plan.by == "object"): each for method, each in measured.items()}

    (out / "trials").mkdir(parents=True, exist_ok=True)
    results: report.Results = {}
    for name in only:
        splits = 1 if quick else FEATURE_SPLITS if name == "features" else EXPERIMENTS[name].splits
        source = classes if name == "features" else cutouts
        setting = {"pictures": source and str(source.resolve()), "quick": quick}
        for seed in range(splits):
            path = out / "trials" / f"{name}-{seed}.json"
            record = json.loads(path.read_text()) if resume and path.exists() else {}
            if record.get("setting") != setting:
                print(f"{name}: split {seed + 1} of {splits}", file=sys.stderr, flush=True)
                record = {"setting": setting, "figures": trial(name, seed)}
                path.write_text(json.dumps(record, indent=1))
            for method, figures in record["figures"].items():
                results.setdefault(method, []).append(figures)

    print(tables := report.markdown(results))
    (out / "tables.md").write_text(tables, "utf-8")
    if "paper" in results:
        pictures.accuracy_by_order(results, out / "accuracy-by-order.png")
        pictures.codebooks(objects(), out / "codebooks.png")
        pictures.attention(objects(), out / "saliency.jpg")
    print(f"The tables, pictures and each trial's figures are in {out}.", file=sys.stderr)


if __name__ == "__main__":
    main()
