"""Finding the rest from a few marks, through every way in."""

import json

import numpy as np
import pytest

import foveate
from benchmarks.service.processes import Server
from foveate.app import cli
from tests import pictures
from tests.service import refused

FIELD = pictures.scene(np.random.default_rng(1), ["disc"] * 14 + ["star"] * 3, (400, 400), 56)
FILE, MARKS = pictures.png(FIELD.rgb), [("=disc", box) for box in FIELD.xyxy[:4].tolist()]
BOX = {"x_min": 4, "y_min": 8, "x_max": 40, "y_max": 60}


@pytest.mark.slow
def test_python_the_client_and_the_command_line_agree(tmp_path, capsys):
    (path := tmp_path / "field.png").write_bytes(FILE)
    local = foveate.find(path, MARKS)
    assert (local.counts, local.threshold) == ({"=disc": 14}, 0.5)
    marks = [f"--mark={label}={','.join(map(str, box))}" for label, box in MARKS]
    cli.app(["find", str(path), *marks, "--draw", str(tmp_path / "drawn.jpg")], standalone_mode=False)
    assert json.loads(capsys.readouterr().out) == local.model_dump()
    with Server(tmp_path / "server", worker=False) as server, foveate.Client(server.url) as client:
        assert client.find(path, MARKS).xyxy == pytest.approx(local.xyxy, abs=1)
        left = client.find(path, MARKS, region=(0, 0, 200, 400))
    assert left.counts["=disc"] == (FIELD.xyxy[:14, ::2].mean(1) < 200).sum()


@pytest.mark.parametrize(
    ("marks", "status", "words"),
    [
        (None, 422, "boxes"),
        ([], 422, "boxes"),
        ([{"label": "a", "box": BOX | {"x_min": 500, "x_max": 600}}], 400, "Box 1 covers nothing"),
        ([{"label": "", "box": BOX}], 400, "one line"),
        ([{"label": "a", "box": BOX | {"x_max": 5, "y_max": 9}}], 413, "Cut the image"),
    ],
)
def test_marks_that_are_of_no_use_are_refused(open_api, marks, status, words):
    fields = {} if marks is None else {"boxes": json.dumps(marks)}
    refused(open_api().post("/v1/find", files={"image": FILE}, data=fields), status, words)
