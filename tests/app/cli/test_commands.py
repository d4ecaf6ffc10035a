import csv
import io
import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from benchmarks.service.processes import Server
from foveate.app.cli import main
from tests import pictures
from tests.shipped import SCENE, SMALL_NETWORK, true_objects


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), worker_niceness=0) as server:
        yield server


@pytest.fixture
def local(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds `photos/`, with two good images and a bad one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FOVEATE_DATA_DIR", raising=False)
    Path("photos/deeper").mkdir(parents=True)
    for name in ("=a.jpg", "deeper/=a.jpg", ".hidden.jpg"):
        shutil.copy(SCENE, f"photos/{name}")
    Path("photos/cut.JPG").write_bytes(SCENE.read_bytes()[:2000])
    Path("photos/notes.txt").write_text("not an image")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["foveate", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        lines = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
        return SimpleNamespace(code=ended.value.code, out=out, err=err, lines=lines)

    return run


@pytest.fixture(params=["local", "server"])
def foveate(request, local):
    place = ["--url", request.getfixturevalue("server").url] if request.param == "server" else []
    return lambda *arguments: local(*arguments, *place)


def test_detect_goes_on_past_a_bad_file_and_says_so(foveate):
    ran = foveate("detect", "photos", "absent.jpg", "--draw", "photos/drawn")
    assert [(line["file"], "error" in line) for line in ran.lines] == [
        ("photos/=a.jpg", False),
        ("photos/cut.JPG", True),
        ("photos/deeper/=a.jpg", False),
        ("absent.jpg", True),
    ]
    assert set(ran.lines[0]["counts"]) == set(true_objects(SCENE)[0])
    assert (ran.code, "2 of 4 files failed" in ran.err) == (3, True)
    assert [Image.open(path).size for path in Path("photos/drawn").rglob("*.jpg")] == [(512, 512)] * 2
    assert len(foveate("detect", "photos", "--draw", "photos/drawn").lines) == 3
    assert not Path("data").exists()


def test_csv_is_inert_in_a_spreadsheet(foveate, monkeypatch):
    monkeypatch.chdir("photos")
    ran = foveate("detect", "=a.jpg", "--format", "csv", "--label", "fruit")
    (row,) = csv.DictReader(io.StringIO(ran.out))
    assert (ran.code, row["file"], row["label"]) == (0, "'=a.jpg", "fruit")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("detect photos/cut.JPG", 1, "cut off"),
        ("detect photos --model absent", 1, "no model named"),
        ("detect photos --label yeti", 1, "It has 'animal', 'building'"),
        ("detect photos --region 5,5,1,1", 1, "region"),
        ("detect photos/=a.jpg --draw photos", 1, "would replace"),
        ("detect photos --format xml", 2, "xml"),
        ("train demo photos", 1, "pretrained"),
        ("search absent photos/=a.jpg", 1, "no collection"),
    ],
)
def test_an_error_is_told_once(foveate, arguments, code, message):
    ran = foveate(*arguments.split())
    assert (ran.code, ran.err.count(message)) == (code, 1)


@pytest.mark.slow
def test_a_model_from_a_folder_to_deletion(foveate):
    for name, data in (pictures.cutout_files(["disc", "square"], 3) | {"disc/bad.png": b""}).items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_bytes(data)
    ran = foveate("train", "shapes", "set", "--network", json.dumps(SMALL_NETWORK))
    assert (ran.code, ran.lines[0]["version"], ran.lines[0]["imported"]["images"]) == (0, 1, 6)
    assert "set/disc/bad.png: The image is empty" in ran.err
    assert foveate("evaluate", "set", "-m", "shapes").lines[0]["evaluation"]["recall"] == 1
    assert "set/square/0.png,square" in foveate("classify", "set", "-m", "shapes", "--format", "csv").out
    assert foveate("models", "export", "demo", "demo.safetensors").code == 0
    assert "shapes@2" in foveate("models", "import", "shapes", "demo.safetensors").err
    assert foveate("models", "use", "shapes", 1).code == 0
    assert foveate("models", "show", "shapes").lines[0]["labels"] == ["disc", "square"]
    assert foveate("models", "delete", "shapes", "--yes").code == 0
    assert "shapes" not in [line["name"] for line in foveate("models").lines]


def test_a_folder_is_indexed_and_searched(foveate):
    ran = foveate("index", "things", "photos", "--descriptor", "htm", "--model", "demo")
    assert (ran.code, ran.lines[0]["imported"]["images"]) == (3, 2)
    found = foveate("search", "things", SCENE, "--label", "fruit").lines
    assert {line["id"] for line in found} == {"photos/=a.jpg", "photos/deeper/=a.jpg"}
    assert foveate("search", "things", SCENE, "--label", "yeti", "--format", "csv").out.count("\n") == 1


def test_a_terminal_gets_a_bar_while_a_pipe_gets_only_results():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-P", "-m", "foveate", "detect", "-"]
    environment = os.environ | {"TERM": "xterm"}
    ran = subprocess.run(
        command, input=SCENE.read_bytes(), stdout=subprocess.PIPE, stderr=theirs, env=environment
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert (ran.returncode, json.loads(ran.stdout)["file"]) == (0, "-")
    assert b"100%" in shown


def test_the_version_is_that_of_the_package(local):
    ran = local("--version")
    assert (ran.code, ran.out) == (0, f"foveate {version('foveate')}\n")


def test_training_a_new_model_without_a_data_set_asks_for_one(foveate):
    ran = foveate("train", "newcomer")
    assert (ran.code, "has no examples" in ran.err) == (1, True)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-P", "-X", "importtime", "-m", "foveate", "train", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert imported & {"typer", "numpy", "pydantic", "httpx", "sqlalchemy", "rich.console"} == {"typer"}


def test_download_fetches_the_weights_for_a_machine_with_no_network(local, tiny_common, tmp_path):
    fetched = local("download")
    assert (fetched.code, Path(fetched.out.strip()).is_relative_to(tmp_path)) == (0, True)
    tiny_common.open = False
    assert local("detect", SCENE, "--model", "common").lines[0]["counts"] == {"person": 1}
    assert tiny_common.downloads == 1


def test_a_download_that_fails_is_one_error(local, tiny_common):
    tiny_common.open = False
    ran = local("detect", "photos", "--model", "common")
    assert (ran.code, ran.out, ran.err.count("could not be downloaded")) == (1, "", 1)


def test_the_default_model_can_be_set(local, monkeypatch):
    monkeypatch.setenv("FOVEATE_DEFAULT_MODEL", "demo-paper")
    assert local("detect", SCENE).lines[0]["model"] == "demo-paper"


def test_a_file_is_not_written_under_the_name_of_another_format(local):
    ran = local("models", "export", "demo", "demo.onnx")
    assert (ran.code, "writes .safetensors" in ran.err, Path("demo.onnx").exists()) == (1, True, False)
    assert local("models", "export", "demo", "demo.v2").code == 0


@pytest.mark.parametrize("format", ["json", "csv"])
def test_output_is_utf_8_whatever_the_locale(tmp_path, format):
    shutil.copy(SCENE, tmp_path / "止血钳.jpg")
    command = [sys.executable, "-m", "foveate", "detect", ".", "--format", format]
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    assert "止血钳.jpg" in subprocess.check_output(command, cwd=tmp_path, env=environment).decode()


def test_a_terminal_gets_escapes_for_what_it_cannot_show(tmp_path):
    shutil.copy(SCENE, tmp_path / "止血钳.jpg")
    screen, terminal = pty.openpty()
    command, environment = (
        [sys.executable, "-m", "foveate", "detect", "."],
        os.environ | {"PYTHONIOENCODING": "latin-1"},
    )
    subprocess.run(command, cwd=tmp_path, env=environment, stdout=terminal, check=True)
    assert rb"\u6b62\u8840\u94b3.jpg" in os.read(screen, 4096)
