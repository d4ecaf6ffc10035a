"""schemathesis makes requests from the server's own OpenAPI description."""

import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.service.processes import Server
from tests.service import QUICK_TRAINING, backend, cluster, dataset, photo

__all__ = ["backend", "cluster"]
pytestmark = pytest.mark.slow

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_generated_request_gets_a_server_error(tmp_path, backend):
    with Server(tmp_path, QUICK_TRAINING, **backend) as server:
        server.finish(server.http.post("/v1/models/tools/train", content=dataset()))
        server.http.put(
            "/v1/collections/photos", json={"descriptor": "htm", "model": "tools"}
        ).raise_for_status()
        server.http.put("/v1/collections/photos/images/0", content=photo(0)).raise_for_status()
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        command += ["--checks", CHECKS, "--max-examples", "25", "--seed", "0", "--no-color"]
        command += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
        # Deleting comes last, so that the other routes have a model and a collection to work on.
        for which in ("--exclude-method", "--include-method"):
            run = subprocess.run([*command, which, "DELETE"], cwd=tmp_path, capture_output=True, text=True)
            assert run.returncode == 0, run.stdout[-6000:]
    assert "crashed" not in server.log
