import json

import numpy as np
import pytest

from benchmarks.experiments import data, measures, report, sliding
from benchmarks.experiments.__main__ import NAMES, main
from benchmarks.experiments.templates import Templates
from foveate.core import boxes
from foveate.core.detections import Detections
from tests import pictures

SQUARES = boxes.as_boxes([[0, 0, 128, 128], [128, 0, 256, 128]])
SCENE = data.Scene(None, SQUARES, SQUARES, np.array([0, 1]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("cutouts")
    for name, file in pictures.cutout_files(count=5).items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(file)
    return root


@pytest.fixture(scope="module")
def views(folder):
    return data.read_cutouts(folder)


def test_attention_measures_by_hand():
    figures = measures.attention([SCENE], [boxes.as_boxes([[32, 0, 160, 128], [300, 300, 428, 428]])])
    accuracy = 100 * (1 - 32 / (64 * 2**0.5)) / 2
    expected = {"localisation accuracy": accuracy, "overlap": 37.5, "located": 50, "clutter": 12.5, "hits": 2}
    assert figures == pytest.approx(expected)


def test_the_papers_rule_counts_what_the_stricter_ones_do_not():
    xyxy = boxes.as_boxes([[0, 0, 128, 128], [9, 9, 137, 137], [250, 0, 378, 128], [300, 300, 428, 428]])
    found = Detections(xyxy, np.ones(4, np.float32), np.array([0, 0, 1, 1]), ("a", "b"))
    assert list(measures.detection([SCENE], [found]).values()) == [75, 150, 50, 100, 25, 50]


def test_the_split_by_object_keeps_each_objects_views_together(views):
    numbered = data.Views(np.arange(len(views)), views.label_ids, views.names)
    for unit, leaks in ((data.VIEWS, False), (1, True)):
        train, test = data.split(numbered, unit, 0.6, np.random.default_rng(0))
        assert np.bincount(train.label_ids).tolist() == [30] * 3
        assert bool(set(train.pixels // 10) & set(test.pixels // 10)) == leaks


def test_scenes_hold_objects_apart_and_more_of_them_begin_alike(views):
    [scene], [again, _] = (data.scenes(views, "noise", 8, objects, 0) for objects in (8, 16))
    assert (scene.rgb == again.rgb).all()
    assert np.count_nonzero(boxes.intersections(scene.squares, scene.squares)) == 8
    assert boxes.extents(scene.tight).max(1) == pytest.approx(128, abs=2)


@pytest.mark.parametrize("variant", ["NCC max", "SSD max"])
def test_a_template_is_found_where_it_was_pasted(views, variant):
    rgb = np.zeros((512, 512, 3), np.uint8)
    rgb[80:208, 200:328] = views.rgb[77]
    best = sliding.peaks(Templates.learn(views).scores(rgb)[variant], views.names).by_confidence()[:1]
    assert (best.xyxy.tolist(), best.label_ids[0]) == ([[200, 80, 328, 208]], views.label_ids[77])


def test_a_cell_holds_the_mean_the_deviation_and_the_published_figure():
    assert report.cell({"paper": [{"single": 80}, {"single": 90}]}, "paper", "single") == "85±7 (91)"


def test_a_folder_without_classes_is_refused(tmp_path):
    (tmp_path / "only").mkdir()
    (tmp_path / "only" / "a.png").write_bytes(pictures.png(pictures.cutout("disc", np.random.default_rng(0))))
    with pytest.raises(SystemExit, match="two or more class folders"):
        main(["--cutouts", str(tmp_path), "--only", "paper", "--out", str(tmp_path / "out")])


@pytest.mark.slow
def test_a_quick_run_measures_every_method_and_resumes(folder, tmp_path, capsys):
    arguments = ["--cutouts", str(folder), "--classes", str(folder), "--quick", "--out", str(tmp_path)]
    main(arguments)
    tables = capsys.readouterr().out
    trials = [json.loads((tmp_path / "trials" / f"{name}-0.json").read_text())["figures"] for name in NAMES]
    figures = {method: each for trial in trials for method, each in trial.items()}
    for method in ("paper", "2 levels", "fast", "fast, unseen objects", "HOG", "LBP", "Haar", "NCC max"):
        assert figures[method]["black 1 once recall"] > 60, method
        assert f"| {method} |" in tables
    assert figures["2013"]["Colour patches, Lab"] > 80
    assert {path.name for path in tmp_path.glob("*g")} == {
        "accuracy-by-order.png",
        "codebooks.png",
        "saliency.jpg",
    }

    main([*arguments, "--resume"])
    resumed = capsys.readouterr()
    assert resumed.out == tables
    assert "split 1" not in resumed.err
