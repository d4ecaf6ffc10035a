import re
from pathlib import Path

import pytest

from foveate.app import server
from foveate.app.settings import Settings
from foveate.core.errors import InvalidInput, Unavailable


def test_variables_are_read_as_people_type_them(monkeypatch):
    typed = {
        "ALLOWED_ORIGINS": "https://A.test/, http://b.test:3000",
        "MAX_IMAGE_BYTES": "8MiB",
        "API_KEY": "",
    }
    for name, value in (typed | {"LOG_LEVEL": "DEBUG", "APIKEY": "oops"}).items():
        monkeypatch.setenv(f"FOVEATE_{name}", value)
    settings = Settings.load()
    assert settings.allowed_origins == ("https://a.test", "http://b.test:3000")
    assert (settings.max_image_bytes, settings.api_key, settings.log_level) == (8 * 2**20, None, "debug")
    assert "FOVEATE_APIKEY" in Settings.unknown_variables()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"max_waiting": "many"}, "FOVEATE_MAX_WAITING"),
        ({"read_key": "hunter2"}, "FOVEATE_API_KEY"),
        ({"read_key": "hunter2", "api_key": "hunter2"}, "different"),
        ({"allowed_origins": "*"}, "FOVEATE_API_KEY"),
    ],
)
def test_a_bad_setting_is_named_and_no_key_is_shown(values, words):
    with pytest.raises(InvalidInput, match=words) as caught:
        Settings.load(**values)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("host", ["0.0.0.0", ""])
def test_without_a_key_only_loopback_is_bound(host):
    with pytest.raises(InvalidInput, match="FOVEATE_API_KEY"):
        server.listen(Settings(), host, 0)


def test_a_port_in_use_is_explained():
    with server.listen(Settings(), "localhost", 0) as first, pytest.raises(Unavailable, match="--port"):
        server.listen(Settings(), "127.0.0.1", first.getsockname()[1])


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
    assert {name.upper() for name in Settings.model_fields} <= set(re.findall(r"`([A-Z_]+)`", manual))
