"""The Dockerfile's steps, replayed without Docker: the wheel in a clean environment, outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from benchmarks.service.processes import Server
from tests.shipped import ROOT, SCENE, true_objects

pytestmark = pytest.mark.slow

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """The interpreter of an environment that the build stage made from what `.dockerignore` lets through."""
    folder = tmp_path_factory.mktemp("image")
    source = folder / "source"
    source.mkdir()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            ignore = shutil.ignore_patterns("__pycache__", "*.egg-info")
            shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=ignore)
        else:
            shutil.copy(ROOT / name, source)
    for step in re.findall(r"^RUN (.+)", DOCKERFILE.split("\nFROM ")[0], re.MULTILINE):
        step = re.sub(r"^python ", f"{sys.executable} ", step.replace("/opt/foveate", str(folder / "venv")))
        subprocess.run(
            step.replace(" install ", " install --quiet --no-compile "), shell=True, cwd=source, check=True
        )
    shutil.rmtree(source)
    return str(folder / "venv" / "bin" / "python")


def test_every_module_imports(python, tmp_path):
    paths = [path.relative_to(ROOT) for top in ("app", "core") for path in (ROOT / top).rglob("*.py")]
    # Alembic's env.py is a script, which runs when it is imported.
    modules = [".".join(("foveate", *path.with_suffix("").parts)) for path in paths if path.name != "env.py"]
    imports = "\n".join(f"import {module.removesuffix('.__init__')}" for module in modules)
    subprocess.run(
        [python, "-c", f"{imports}\nassert 'site-packages' in foveate.core.__file__"],
        cwd=tmp_path,
        check=True,
    )


def test_every_other_file_is_installed(python):
    (installed,) = Path(python).parents[1].glob("lib/*/site-packages/foveate")
    files = [path for top in ("app", "core", "models") for path in (ROOT / top).rglob("*") if path.is_file()]
    wanted = [path.relative_to(ROOT) for path in files if "__pycache__" not in path.parts]
    assert [path for path in wanted if not (installed / path).is_file()] == []


def test_it_serves_with_composes_settings_and_passes_its_health_check(python, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", python)
    settings = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]["foveate"]["environment"]
    settings |= {"FOVEATE_API_KEY": "", "FOVEATE_MODELS_DIR": str(ROOT / "models")}
    check = json.loads(re.search(r"^HEALTHCHECK .* CMD (.+)", DOCKERFILE, re.MULTILINE)[1])
    with Server(tmp_path, settings) as server:
        check = [python, *(part.replace("8000", str(server.port)) for part in check[1:])]
        assert subprocess.run(check).returncode == 0
        reply = server.http.post("/v1/detect", content=SCENE.read_bytes())
        assert set(reply.json()["counts"]) == set(true_objects(SCENE)[0])
        assert server.http.get("/docs").is_success
        assert "is not a setting" not in server.log
    assert subprocess.run(check, stderr=subprocess.DEVNULL).returncode == 1


def test_compose_publishes_on_loopback_only():
    if not (compose := shutil.which("docker-compose")):
        pytest.skip("docker-compose is not installed; .ci/run installs it")
    config = subprocess.check_output(
        [compose, "--file", "docker-compose.yml", "config", "--format", "json"], cwd=ROOT
    )
    assert [port["host_ip"] for port in json.loads(config)["services"]["foveate"]["ports"]] == ["127.0.0.1"]
