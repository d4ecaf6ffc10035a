import socket
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants
from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter

from foveate.core.errors import Unavailable
from foveate.core.pretrained import hub as client
from foveate.core.pretrained import weights
from tests.hub import DATA, TINY, move_hub


def place(folder, data):
    (folder / "maker/tiny").mkdir(parents=True)
    (folder / "maker/tiny/model.safetensors").write_bytes(data)


def test_weights_are_downloaded_once_into_the_folder_with_progress_on_the_callers_thread(hub, tmp_path):
    reports, hub.limit = [], 0
    path = TINY.fetch(lambda _, stage: (reports.append((stage, threading.current_thread())), hub.release()))
    assert path.is_relative_to(tmp_path)
    assert set(reports) == {("downloading maker/tiny (1 MB)", threading.current_thread())}
    asked = hub.requests
    assert TINY.load()["w"][:3].tolist() == [0, 1, 2]
    assert hub.requests == asked > 0


def test_a_file_put_in_the_folder_needs_no_hub(hub, tmp_path):
    place(tmp_path, DATA)
    assert TINY.load()["w"][5] == 5
    assert hub.requests == 0


def test_without_the_hub_the_error_says_how_to_get_them(hub):
    hub.open = False
    with pytest.raises(Unavailable, match=rf"resolve/{TINY.revision}/model.safetensors.*FOVEATE_WEIGHTS_DIR"):
        TINY.load()


def test_other_weights_are_refused(hub, tmp_path):
    place(tmp_path, safetensors.numpy.save({"w": np.zeros(6, np.float32)}))
    with pytest.raises(Unavailable, match="damaged or of another revision"):
        TINY.load()


def test_a_damaged_download_is_made_again(hub):
    TINY.fetch().write_bytes(bytes(len(DATA)))
    assert TINY.load()["w"][5] == 5


def test_offline_mode_asks_nobody(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(Unavailable, match="Offline"):
        TINY.load()
    assert hub.requests == 0


def test_a_hub_that_stays_silent_is_asked_once(hub, monkeypatch):
    monkeypatch.setattr(client, "ANSWER_SECONDS", 0.1)
    monkeypatch.setattr(client, "hf_hub_download", None)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        move_hub(monkeypatch, f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(Unavailable, match="Timeout"):
            TINY.load()


def test_a_folder_that_cannot_be_written_is_not_blamed_on_the_network(hub, tmp_path):
    (tmp_path / "models--maker--tiny").write_text("in the way")
    with pytest.raises(Unavailable, match=r"folder cannot be written to \(Not a directory"):
        TINY.load()


def test_bytes_that_the_client_shows_on_two_bars_count_once(hub, monkeypatch):
    half, reports, seen = TINY.size // 2, [], threading.Event()

    def download_through_xet(*_, tqdm_class, **__):
        with XetDownloadProgressReporter(reconstruction_desc="", log_level=0, tqdm_class=tqdm_class) as bars:
            state = SimpleNamespace(
                total_bytes=TINY.size,
                total_bytes_completed=half,
                total_transfer_bytes_completed=half,
                total_bytes_completion_rate=1,
                total_transfer_bytes_completion_rate=1,
            )
            bars.update_progress(state)
        seen.clear()
        seen.wait(5)
        return "path"

    monkeypatch.setattr(client, "hf_hub_download", download_through_xet)
    monkeypatch.setattr(weights, "REPORT_SECONDS", 0.01)
    TINY.fetch(lambda share, _: (reports.append(share), seen.set()))
    assert max(reports) == pytest.approx(0.5, abs=0.02)
