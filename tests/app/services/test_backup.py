import pytest

from foveate.app.services import backup
from foveate.app.settings import Settings
from foveate.core.errors import Conflict, NotFound
from tests.service import SCENE, album, assert_tidy, dataset, photo


def search(api):
    results = api.post("/v1/collections/c/search", content=photo(1)).json()["results"]
    return [(each["id"], round(each["score"], 4), api.get(each["original_url"]).content) for each in results]


@pytest.fixture
def source(open_api, tmp_path):
    api = open_api(data_dir=tmp_path / "source")
    api.train()
    api.put("/v1/collections/c", json={"descriptor": "htm"})
    api.finish(api.post("/v1/collections/c/import", content=album(4)))
    return api


def test_data_survives_a_restore_and_a_backup_and_unfinished_jobs_go_on(source, open_api, backend, tmp_path):
    waiting = source.post("/v1/models/tools/train", content=dataset(seed=1))
    restored = Settings(data_dir=tmp_path / "restored", **backend)
    counts = backup.copy_installation(source.installation.settings, restored)
    assert counts == {"models": 1, "examples": 6, "collections": 1, "images": 4}
    backup.copy_installation(restored, Settings(data_dir=tmp_path / "backup"))

    for copy in (open_api(data_dir=restored.data_dir, **backend), open_api(data_dir=tmp_path / "backup")):
        assert copy.json("/v1/models") == source.json("/v1/models")
        assert search(copy) == search(source)
        assert copy.finish(waiting)["result"]["reason"] == "12 examples"
        assert copy.post("/v1/detect?model=tools", content=SCENE).json()["version"] == 2
        assert copy.put("/v1/collections/c/images/new", content=photo(9)).status_code == 201
        assert copy.finish(copy.post("/v1/collections/c/relabel"))["state"] == "succeeded"
        assert_tidy(copy.installation)


def test_a_backup_is_whole_although_the_source_changes_under_it(source, open_api, tmp_path, monkeypatch):
    def copy_late(*arguments):
        monkeypatch.setattr(backup, "_copy_files", plain)
        source.put("/v1/collections/c/images/album/0001.png", content=photo(7))
        return plain(*arguments)

    plain = backup._copy_files
    monkeypatch.setattr(backup, "_copy_files", copy_late)
    backup.copy_installation(source.installation.settings, Settings(data_dir=tmp_path / "backup"))
    copy = open_api(data_dir=tmp_path / "backup")
    assert search(copy) == search(source)
    assert_tidy(copy.installation)


def test_a_copy_never_overwrites_and_never_reads_an_empty_folder(source, tmp_path):
    with pytest.raises(Conflict, match="holds data"):
        backup.copy_installation(source.installation.settings, source.installation.settings)
    with pytest.raises(NotFound, match="not a data folder"):
        backup.copy_installation(Settings(data_dir=tmp_path / "typo"), Settings(data_dir=tmp_path / "new"))
