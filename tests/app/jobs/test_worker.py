"""What a real worker does beside its jobs."""

import pytest

from benchmarks.service.processes import Server, wait_for
from foveate.app.storage.tables import new_id

pytestmark = pytest.mark.slow


def test_it_clears_what_foveate_left_and_nothing_else(tmp_path):
    def write(name):
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        return path

    places = ["cache/coco", f"cache/{new_id()}", "cache/spool-a", "cache/foveate/coco", "files/pictures/a"]
    foreign = [write(f"{place}/spool") for place in places] + [write("cache/worker.id")]
    left = [write(f"cache/foveate/{prefix}{new_id()}/spool") for prefix in ("", "spool-")]
    with Server(tmp_path):
        wait_for(lambda: not any(path.parent.exists() for path in left), 60)
    assert {path.read_text() for path in foreign} == {"mine"}
