import json
import time

import psycopg
import pytest

import foveate
from foveate.app.services import registry
from foveate.core.errors import InvalidInput
from tests import pictures
from tests.service import EXAMPLES, SCENE, assert_tidy, dataset, refused, stored_keys
from tests.stand_in import quick_training


def serving(api, model="tools"):
    return api.post("/v1/detect", content=SCENE, params={"model": model}).json()["version"]


def test_each_training_adds_a_version_and_the_one_before_serves_until_then(api):
    job = api.train(preset="fast")
    assert (job["kind"], job["progress"], job["stage"], job["error"]) == ("train", 1, "done", None)
    assert (job["result"]["version"], job["result"]["preset"], job["result"]["imported"]["images"]) == (
        1,
        "fast",
        6,
    )
    accepted = api.post("/v1/models/tools/train", files={"dataset": dataset(seed=1)})
    assert serving(api) == 1
    assert api.finish(accepted)["result"]["reason"] == "12 examples"
    assert (serving(api), serving(api, "tools@1")) == (2, 1)

    assert api.patch("/v1/models/tools", json={"version": 1}).json()["version"] == serving(api) == 1
    refused(api.patch("/v1/models/tools", json={"version": 3}), 404, "version 3")
    refused(api.delete("/v1/models/tools/versions/1"), 409, "served")
    assert api.delete("/v1/models/tools/versions/2").status_code == 204
    assert api.finish(api.post("/v1/models/tools/train"))["result"]["version"] == 3
    assert [each["version"] for each in api.json("/v1/models/tools")["versions"]] == [1, 3]
    assert_tidy(api.installation)


def test_a_request_can_name_its_network(open_api):
    api = open_api()
    network = {"sensors": [{"kind": "canny"}], "levels": [{"grid": 4}, {"grid": 1}]}
    assert api.train(network=json.dumps(network))["result"]["preset"] == "PaperRecipe"
    refused(
        api.post("/v1/models/tools/train", params={"network": '{"levels": [{"grid": 9999}]}'}),
        400,
        "levels.0",
    )
    refused(api.post("/v1/models/tools/train", params={"network": "{}", "preset": "fast"}), 400, "not both")


def test_what_cannot_be_trained_is_refused_at_once_and_leaves_nothing(api):
    refused(api.post("/v1/models/demo/train", content=dataset()), 409, "pretrained")
    refused(api.delete("/v1/models/demo"), 409, "pretrained")
    refused(api.post("/v1/models/list/train", content=dataset()), 400, "reserve")
    refused(api.post("/v1/models/tools/train"), 400, "no examples")
    refused(api.post("/v1/models/tools/train", content=SCENE), 415, "not a zip")
    refused(api.post("/v1/models/tools/train", content=dataset()[:-50]), 400, "cut off")
    refused(api.post("/v1/models/tools/train", files={"zip": dataset()}), 400, "dataset=@")
    refused(api.get("/v1/models/tools"), 404)
    assert not stored_keys(api.installation)


@pytest.mark.parametrize(
    ("error", "words"), [(InvalidInput("Add more."), "Add more."), (KeyError("x"), "KeyError")]
)
def test_a_failed_training_says_why_and_keeps_the_examples(open_api, monkeypatch, error, words):
    def train(*_, **__):
        raise error

    api = open_api()
    monkeypatch.setattr(quick_training, "train", train)
    job = api.finish(api.post("/v1/models/tools/train", content=dataset()))
    assert job["state"] == "failed"
    assert words in job["error"]
    assert api.json("/v1/models/tools")["examples"] == job["result"]["imported"]["images"] == 6
    refused(api.post("/v1/detect?model=tools", content=SCENE), 404, "Train it")
    assert_tidy(api.installation)


@pytest.fixture
def during_training(monkeypatch):
    def arrange(interfere):
        def train(*arguments, **options):
            monkeypatch.setattr(quick_training, "train", plain)
            model = plain(*arguments, **options)
            interfere()
            assert all(example.read() for example in arguments[0] if interfere.__name__ == "delete_example")
            return model

        plain = quick_training.train
        monkeypatch.setattr(quick_training, "train", train)

    return arrange


def test_a_job_cancelled_at_its_last_moment_makes_no_version(api, during_training):
    accepted = api.post("/v1/models/tools/train", content=dataset())
    during_training(lambda: api.post(f"{accepted.headers['Location']}/cancel").raise_for_status())
    assert api.finish(accepted)["state"] == "cancelled"
    assert api.json("/v1/models/tools")["versions"] == []
    refused(api.post(f"/v1/jobs/{api.train()['id']}/cancel"), 409, "succeeded")
    assert_tidy(api.installation)


def test_a_model_deleted_during_training_stays_deleted(api, during_training):
    accepted = [api.post("/v1/models/tools/train", content=dataset()) for _ in range(2)]
    during_training(lambda: api.delete("/v1/models/tools"))
    assert [(job["state"], job["error"]) for job in map(api.finish, accepted)] == [
        ("cancelled", "The model was deleted.")
    ] * 2
    refused(api.get("/v1/models/tools"), 404)
    assert not stored_keys(api.installation)
    assert not list(api.installation.store.cache_dir.glob("*/notes"))


def test_an_example_deleted_during_training_stays_readable_until_it_ends(api, during_training):
    def delete_example():
        id = api.json("/v1/models/tools/examples")["examples"][0]["id"]
        assert api.delete(f"/v1/models/tools/examples/{id}").status_code == 204

    during_training(delete_example)
    api.train()
    assert api.json("/v1/models/tools")["examples"] == 5
    assert_tidy(api.installation)


def test_steps_that_run_twice_take_effect_once(api):
    accepted = api.post("/v1/models/tools/train", content=dataset())
    for task in ("import_examples", "import_examples", "train", "train", "import_examples"):
        api.tasks.attempt(task, accepted.json()["id"])
    assert api.finish(accepted)["result"]["imported"]["replaced"] == 0
    assert len(api.json("/v1/models/tools")["versions"]) == 1


def test_jobs_of_one_model_wait_for_each_other_and_not_for_others(api):
    first, _, other = (api.post(f"/v1/models/{name}/train", content=dataset()).json()["id"] for name in "aab")
    assert [job.id for job in api.installation.jobs.next_in_line()] == [first, other]
    assert [job["target"] for job in api.json("/v1/jobs")["jobs"]] == ["b", "a", "a"]
    api.work()
    assert [job["result"]["version"] for job in api.json("/v1/jobs", target="a")["jobs"]] == [2, 1]


def test_a_model_file_goes_out_and_comes_in(api):
    file = api.get("/v1/models/demo/file").content
    assert (
        api.put("/v1/models/copy/file", content=file).json()["labels"]
        == api.json("/v1/models/demo")["labels"]
    )
    ours, theirs = (api.post(f"/v1/detect?model={name}", content=SCENE).json() for name in ("copy", "demo"))
    assert ours["detections"] == theirs["detections"]
    refused(api.put("/v1/models/copy/file", content=file[:-9]), 400, "cut off")
    assert api.get("/v1/models/copy@1/file").headers["Content-Disposition"].endswith('"copy-v1.safetensors"')
    assert len(api.json("/v1/models/copy")["versions"]) == 1


def test_evaluate_scores_a_zip_and_keeps_none_of_it(api):
    job = api.finish(api.post("/v1/models/demo/evaluate", content=pictures.zipped(pictures.photo_files(2))))
    scores = job["result"]["evaluation"]
    assert (scores["images"], scores["objects"], scores["labels"]["star"]["recall"]) == (2, 6, 0)
    assert not stored_keys(api.installation)


def test_a_damaged_version_is_refused_and_harms_no_other(api, open_api, backend):
    api.train()
    [first] = (key for key in stored_keys(api.installation) if key.startswith("models/"))
    api.train()
    data = bytearray(api.installation.store.files.get(first))
    data[len(data) // 2] ^= 1
    api.installation.store.files.put(first, bytes(data))
    restarted = open_api(**backend)
    refused(restarted.post("/v1/detect?model=tools@1", content=SCENE), 409, "tools@1 is damaged")
    refused(restarted.patch("/v1/models/tools", json={"version": 1}), 409, "damaged")
    assert serving(restarted) == 2


def test_pretrained_files_load_from_a_folder_where_a_damaged_one_fails_alone(open_api, tmp_path):
    data = open_api().get("/v1/models/demo/file").content
    (tmp_path / "sound.safetensors").write_bytes(data)
    (tmp_path / "broken.safetensors").write_bytes(data[:1000])
    api = open_api(models_dir=tmp_path)
    names = {model["name"] for model in api.json("/v1/models")["models"]}
    assert names & {"demo", "sound", "broken"} == {"demo", "sound"}
    assert serving(api, "sound") == 1
    refused(api.post("/v1/detect?model=broken", content=SCENE), 409, "broken.safetensors")


def test_a_pretrained_file_that_hides_a_stored_model_is_named_in_the_log(open_api, tmp_path, caplog):
    first = open_api(data_dir=tmp_path / "data")
    data = first.get("/v1/models/demo/file").content
    first.put("/v1/models/mine/file", content=data).raise_for_status()
    (tmp_path / "mine.safetensors").write_bytes(data)
    open_api(data_dir=tmp_path / "data", models_dir=tmp_path)
    assert "mine.safetensors hides your model 'mine'" in caplog.text


def test_a_model_that_was_named_common_before_one_was_shipped_stays_the_users(open_api, monkeypatch):
    older = open_api()
    del older.installation.registry.pretrained["common"]
    older.train("common")
    api = open_api(models_dir=EXAMPLES.parent / "models")  # as the compose file mounts it
    assert not api.json("/v1/models/common")["pretrained"]
    assert api.train("common")["result"]["version"] == serving(api, "common") == 2
    monkeypatch.setenv("FOVEATE_DATA_DIR", str(api.installation.settings.data_dir))
    assert foveate.load("common").version == 2


def test_each_model_says_what_it_is_for(api):
    api.train()
    lines = {model["name"]: model["description"] for model in api.json("/v1/models")["models"]}
    assert "only emoji" in lines["demo"]
    assert "real photos" in lines["common"]
    assert lines["tools"] == "Taught to find animal, building, clock, fruit, hand and 5 more."


def test_another_server_follows_within_a_second_without_asking_on_each_request(
    api, open_api, backend, monkeypatch
):
    other = open_api(**backend)
    api.train()
    monkeypatch.setattr(registry, "time", clock := type("Clock", (), {"now": time.monotonic()})())
    clock.monotonic = lambda: clock.now
    assert serving(other) == 1
    api.train()
    assert serving(other) == 1
    clock.now += 1.01
    assert serving(other) == 2


@pytest.mark.slow
def test_detection_goes_on_while_the_database_is_away(open_api, cluster, monkeypatch):
    monkeypatch.setattr(registry, "FRESH_SECONDS", 0)
    api = open_api(**cluster)
    api.train()
    assert serving(api) == 1
    address, _, name = cluster["database_url"].rpartition("/")
    with psycopg.connect(f"{address}/postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        refused(api.get("/v1/models/tools"), 503, "database")
        refused(api.get("/ready"), 503, "database")
        assert (serving(api), api.get("/health").status_code) == (1, 200)
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert api.train()["result"]["version"] == 2
