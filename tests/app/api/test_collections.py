import io
import json
import os
from dataclasses import replace
from urllib.parse import quote

import pytest
import sqlalchemy as sa
from PIL import Image

from foveate.app.jobs import tasks
from foveate.app.services import indexing
from foveate.core.errors import InvalidInput
from tests import pictures
from tests.service import SCENE, album, assert_tidy, photo, refused, stored_keys
from tests.stand_in import quick_training

PHOTOS = "/v1/collections/photos"


@pytest.fixture
def photos(api):
    assert api.put(PHOTOS, json={"descriptor": "htm"}).status_code == 201
    return api


def put(api, id, data, **metadata):
    return api.put(
        f"{PHOTOS}/images/{quote(id, safe='')}",
        files={"image": data},
        data={"metadata": json.dumps(metadata)},
    )


def found(api, image=None, **query):
    return [r["id"] for r in api.post(f"{PHOTOS}/search", content=image, params=query).json()["results"]]


def test_changes_show_at_once_in_another_server(photos, open_api, backend):
    other = open_api(**backend)
    assert found(other, photo(0)) == []
    assert [put(photos, f"a/{i}", photo(i)).status_code for i in range(3)] == [201] * 3
    assert found(other, photo(1))[0] == "a/1"
    assert put(photos, "a/1", photo(7)).status_code == 200
    photos.delete(f"{PHOTOS}/images/a/2")
    results = other.post(f"{PHOTOS}/search", content=photo(7)).json()["results"]
    assert [each["id"] for each in results] == ["a/1", "a/0"]
    assert (results[0]["score"], results[0]["box"]) == (pytest.approx(1, abs=1e-3), None)
    assert Image.open(io.BytesIO(other.get(results[0]["thumbnail_url"]).content)).size == (96, 64)
    assert other.json(PHOTOS)["images"] == 2
    assert_tidy(other.installation)


def test_ids_and_metadata_are_any_text(photos):
    metadata = {"note": "a\0b <i>", "止": [1, {"x": None}]}
    for id in ("../../etc/x", "a b?#%.jpg", "止血钳", "search", "/a//b/", "a\nb", "a\r\n", "\u2028"):
        assert put(photos, id, photo(0), **metadata).json()["id"] == id
        assert photos.json(f"{PHOTOS}/images/{quote(id, safe='')}")["metadata"] == metadata
        assert photos.delete(f"{PHOTOS}/images/{quote(id, safe='')}").status_code == 204
    refused(put(photos, "\u0958" * 600, photo(0)), 400, "2000 bytes")  # twice as long once normalised
    with pytest.raises(InvalidInput, match="Unicode"):
        photos.installation.search.image("photos", os.fsdecode(b"\xff"))
    refused(put(photos, "a\0", photo(0)), 400, "null")
    for bad in ("[1]", "{", '{"a": NaN}', '{"a": 1e999}'):
        refused(photos.put(f"{PHOTOS}/images/x", content=photo(0), params={"metadata": bad}), 422, "metadata")


def test_filters_fill_each_page_from_the_whole_ranking(photos):
    for i in range(12):
        put(
            photos,
            str(i),
            photo(i),
            odd=bool(i % 2),
            size={"cm": i % 3 + 0.0},
            tags=["all", f"t{i}"],
            at="1:2",
        )
    ranking = found(photos, photo(0))
    odd = [id for id in ranking if int(id) % 2]
    assert [found(photos, photo(0), where="odd:true", limit=4, offset=o) for o in (0, 4, 8)] == [
        odd[:4],
        odd[4:],
        [],
    ]
    assert sorted(found(photos, photo(0), where=["odd:true", "size.cm:0", "at:1:2"])) == ["3", "9"]
    assert found(photos, id="0") == found(photos, id="0", where="tags:all") == ranking
    assert found(photos, photo(0), min_score=0.999) == ["0"]
    page = photos.json(f"{PHOTOS}/images", where="odd:false", limit=2, offset=1)
    assert ([each["id"] for each in page["images"]], page["total"]) == (["10", "2"], 6)


def test_a_region_searches_as_its_crop_does(photos):
    both = Image.new("RGB", (192, 64))
    for i in range(2):
        both.paste(Image.open(io.BytesIO(photo(i))), (96 * i, 0))
        put(photos, str(i), photo(i))
    assert found(photos, pictures.png(both), region="96,0,192,64")[0] == "1"
    put(photos, "both", pictures.png(both), both=True)
    assert [id for id in found(photos, id="both", region="0,0,96,64") if id != "both"] == ["0", "1"]
    refused(photos.post(f"{PHOTOS}/search"), 400, "one of the two")
    refused(photos.post(f"{PHOTOS}/search?id=absent"), 404)


def test_a_stored_id_searches_as_its_upload_does_and_so_finds_objects(photos):
    crop = Image.open(io.BytesIO(SCENE)).crop((23, 17, 146, 139))
    images = {"scene": SCENE, "clock": pictures.png(crop), "other": photo(0)}
    for id, data in images.items():
        put(photos, id, data)
    for id, data in images.items():
        by_id = photos.post(f"{PHOTOS}/search", params={"id": id}).json()
        assert by_id == photos.post(f"{PHOTOS}/search", content=data).json()
    itself, scene, _ = photos.post(f"{PHOTOS}/search?id=clock").json()["results"]
    assert (itself["id"], scene["id"], scene["box"]["x_min"]) == ("clock", "scene", pytest.approx(23, abs=10))


def test_an_import_ends_only_with_every_batch_and_counts_each_once(photos, monkeypatch):
    monkeypatch.setattr(indexing, "BATCH", 2)
    accepted = photos.post(f"{PHOTOS}/import", content=album(5))
    id, save = accepted.json()["id"], photos.installation.indexing.save

    def overtaken(*arguments):
        monkeypatch.setattr(photos.installation.indexing, "save", save)
        photos.tasks.attempt("index_part", id, 0)  # as a second worker would
        return save(*arguments)

    monkeypatch.setattr(tasks, "PART", 2)
    monkeypatch.setattr(photos.installation.indexing, "save", overtaken)
    photos.tasks.attempt("index_part", id, 0)
    photos.tasks.attempt("finish_index", id)
    imported = photos.json(f"/v1/jobs/{id}")["result"]["imported"]
    assert (imported["images"], imported["replaced"], photos.json(PHOTOS)["images"]) == (5, 0, 5)
    assert_tidy(photos.installation)


def test_a_batch_that_the_database_refuses_fails_the_import(photos):
    with photos.installation.store.writing() as connection:
        connection.execute(sa.text("CREATE UNIQUE INDEX one_width ON images (width)"))
    job = photos.finish(photos.post(f"{PHOTOS}/import", content=album(2)))
    assert (job["state"], "IntegrityError" in job["error"]) == ("failed", True)


def test_an_import_resumes_where_it_stopped_and_a_bad_file_fails_alone(photos, monkeypatch):
    monkeypatch.setattr(indexing, "BATCH", 2)
    monkeypatch.setattr(tasks, "PART", 4)
    put(photos, "0.png", photo(99), kept=True)
    files = {f"{i}.png": photo(i) for i in range(8)} | {"bad.jpg": SCENE[:500]}
    accepted = photos.post(f"{PHOTOS}/import", content=pictures.zipped(files))
    photos.tasks.attempt("index_part", accepted.json()["id"], 1)
    photos.delete(f"{PHOTOS}/images/4.png").raise_for_status()
    result = photos.finish(accepted)["result"]["imported"]
    assert (result["images"], result["replaced"], [each["file"] for each in result["skipped"]]) == (
        8,
        1,
        ["bad.jpg"],
    )
    assert set(found(photos, photo(0))) == files.keys() - {"4.png", "bad.jpg"}
    assert found(photos, photo(0), where="kept:true", min_score=0.999) == ["0.png"]
    assert_tidy(photos.installation)


def test_a_models_labels_are_indexed_follow_its_versions_and_outlive_it(photos):
    def with_label(label):
        return [each["id"] for each in photos.json(f"{PHOTOS}/images", label=label)["images"]]

    demo = quick_training.demo()
    put(photos, "scene", SCENE, kept=True)
    put(photos, "blank", pictures.png(Image.new("RGB", (64, 64))))
    photos.installation.models.publish("tools", demo)
    photos.put(PHOTOS, json={"model": "tools"})
    photos.work()
    label = photos.json(f"{PHOTOS}/images/scene")["detections"][0]["label"]
    assert with_label(label) == found(photos, photo(0), label=label, where="kept:true") == ["scene"]

    renamed = replace(demo.detector, labels=tuple(name.upper() for name in demo.detector.labels))
    photos.installation.models.publish("tools", replace(demo, detector=renamed))
    photos.work()
    assert (with_label(label), with_label(label.upper())) == ([], ["scene"])

    photos.delete("/v1/models/tools")
    assert put(photos, "later", SCENE).json()["detections"] == []
    assert with_label(label.upper()) == ["scene"]


def test_vectors_of_two_encoders_are_never_mixed(photos):
    refused(photos.put(PHOTOS, json={"descriptor": "deep"}), 409, "'htm'")
    refused(photos.put(PHOTOS, json={"model": "absent"}), 404, "'absent'")
    assert photos.put(PHOTOS).json()["descriptor"] == "htm"


def test_deleting_a_collection_cancels_its_jobs_and_frees_its_files(photos):
    photos.finish(photos.post(f"{PHOTOS}/import", content=album(3)))
    assert len(found(photos, photo(0))) == 3
    accepted = photos.post(f"{PHOTOS}/import", content=album(3))
    assert photos.delete(PHOTOS).status_code == 204
    assert not stored_keys(photos.installation)
    photos.put(PHOTOS, json={"descriptor": "htm"})
    assert photos.finish(accepted)["state"] == "cancelled"
    assert found(photos, photo(0)) == []
