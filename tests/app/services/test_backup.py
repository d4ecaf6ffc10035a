import os
import shutil
import subprocess

import pytest

from benchmarks.service.processes import Process
from foveate.app.services import backup
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings
from foveate.app.storage.tables import loose_files
from foveate.core.errors import Conflict, NotFound
from tests.service import SCENE, album, assert_tidy, dataset, photo, stored_keys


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


def test_a_backup_is_whole_although_the_source_changes_under_it(
    source, open_api, tmp_path, monkeypatch, caplog
):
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
    assert not caplog.text


def test_a_file_that_is_really_lost_is_warned_of(source, tmp_path, caplog):
    source.installation.store.files.delete([min(stored_keys(source.installation))])
    backup.copy_installation(source.installation.settings, Settings(data_dir=tmp_path / "backup"))
    assert "the source has lost: 1" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("left_out", [["*-wal", "*-shm"], ["*-shm"], []], ids=["closed", "copied", "killed"])
def test_a_read_only_folder_is_restored_and_left_as_it_was(source, open_api, backend, tmp_path, left_out):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    if "*-wal" in left_out:
        source.installation.store.database.shrink()
    ignore = shutil.ignore_patterns("cache", *left_out)
    folder = shutil.copytree(source.installation.settings.data_dir, tmp_path / "backup", ignore=ignore)
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    before, restore = contents(), Process(tmp_path / "new", ["restore", str(folder)], **backend)
    if os.geteuid() == 0:  # who may otherwise write anywhere
        restore.command = ["setpriv", "--bounding-set=-dac_override", *restore.command]
    with restore:
        assert restore.process.wait(120) == 0, restore.log
    assert search(open_api(data_dir=restore.data_dir, **backend)) == search(source)
    assert contents() == before


@pytest.mark.slow
def test_a_failed_restore_takes_no_file_from_an_installation_that_shares_them(source, cluster, monkeypatch):
    old = source.installation.settings
    new = Settings(data_dir=old.data_dir, database_url=cluster["database_url"])
    monkeypatch.setattr(backup, "_copy_rows", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        backup.copy_installation(old, new)
    with Installation(new) as it:
        with it.store.writing() as connection:
            connection.execute(loose_files.update().values(due=1))
        it.store.sweep()
    assert_tidy(source.installation)


@pytest.mark.slow
def test_a_restore_needs_no_bucket_where_the_first_write_makes_one(source, open_api, cluster, tmp_path):
    target = cluster | {"data_dir": tmp_path / "new", "storage_url": "s3://not-made-yet"}
    backup.copy_installation(source.installation.settings, Settings(**target))
    assert search(open_api(**target)) == search(source)


def test_a_copy_never_overwrites_and_never_reads_an_empty_folder(source, tmp_path):
    with pytest.raises(Conflict, match="holds data"):
        backup.copy_installation(source.installation.settings, source.installation.settings)
    with pytest.raises(NotFound, match="not a data folder"):
        backup.copy_installation(Settings(data_dir=tmp_path / "typo"), Settings(data_dir=tmp_path / "new"))
