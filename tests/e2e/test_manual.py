"""Runs every `python` and `sh` block of the README and docs/, page by page, against a fresh server.

What cannot run here, such as `make` and `docker`, is written in `console` blocks.
"""

import os
import pickle
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from benchmarks.service.processes import Server
from tests.shipped import EXAMPLES, ROOT

BLOCK = re.compile(r"^( *)```(python|sh|bash)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
STRICT_SHELL = 'set -eo pipefail\ncurl() { command curl -sS --fail-with-body "$@"; }\n'

# One interpreter runs the page, so that Python blocks share their names.
RUNNER = """
import pickle, subprocess, sys
names = {"__name__": "__main__"}
for place, language, code in pickle.load(sys.stdin.buffer):
    print("---", place, flush=True)
    if language == "python":
        exec(compile(code, place, "exec"), names)
    else:
        subprocess.run(["bash", "-c", code], check=True)
"""


def blocks(page):
    text = page.read_text()
    for found in BLOCK.finditer(text):
        yield (
            f"{page.name}, line {text.count(chr(10), 0, found.start()) + 1}",
            found[2],
            textwrap.dedent(found[3]),
        )


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if any(blocks(page))], ids=lambda page: page.name)
def test_every_example_runs(page, tmp_path):
    desk = tmp_path / "desk"
    shutil.copytree(EXAMPLES, desk / "examples")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("FOVEATE_")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    with Server(tmp_path / "server", worker_niceness=0) as server:
        steps = []
        for place, language, code in blocks(page):
            code = code.replace("127.0.0.1:8000", f"127.0.0.1:{server.port}")
            steps.append(
                (place, language, code if language == "python" else shell(code, tmp_path / "variables"))
            )
        command = [sys.executable, "-P", "-c", RUNNER]
        ran = subprocess.run(
            command,
            input=pickle.dumps(steps),
            cwd=desk,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=900,
        )
    assert ran.returncode == 0, ran.stdout.decode(errors="replace")[-3000:]


def shell(code, kept):
    """A block that stops at its first failure, and leaves its variables for the next."""
    return f"[ ! -e '{kept}' ] || . '{kept}'\nset -a\n{STRICT_SHELL}{code}\nexport -p > '{kept}'\n"


def test_every_link_leads_to_a_file():
    for page in [*PAGES, *ROOT.glob("models/*.md"), EXAMPLES / "README.md"]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
