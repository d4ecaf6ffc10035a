"""The cores are for computing: a request that waits for the database or for a file holds none."""

import string
import threading

import sqlalchemy as sa

from tests.service import photo


def test_no_route_that_stores_or_searches_touches_storage_on_a_core(api, open_api, backend, monkeypatch):
    file = api.get("/v1/models/demo/file").content
    api.put("/v1/models/copy/file", content=file)
    api.put("/v1/collections/c", json={"descriptor": "htm", "model": "copy"})
    cold, computing, waiting = open_api(**backend), set(), set()
    store, decoder = cold.installation.store, cold.installation.decoder

    def noting(pools, plain):
        def noted(*arguments):
            pools.add(threading.current_thread().name.rstrip(string.digits))
            return plain(*arguments)

        return noted

    monkeypatch.setattr(decoder, "open", noting(computing, decoder.open))
    sa.event.listen(store.database.engine, "checkout", noting(waiting, lambda *_: None))
    for name in ("get", "put", "delete"):
        monkeypatch.setattr(store.files, name, noting(waiting, getattr(store.files, name)))
    example = cold.post("/v1/models/copy/examples?label=a", content=photo(0)).json()
    replies = [
        cold.put(f"/v1/models/copy/examples/{example['id']}", json={"label": "b"}),
        cold.put("/v1/collections/c/images/a", content=photo(0)),
        cold.put("/v1/collections/c/images/a", content=photo(1)),
        cold.post("/v1/collections/c/search", content=photo(0)),
        cold.post("/v1/collections/c/search?id=a"),
        cold.put("/v1/models/copy/file", content=file),
    ]
    assert [reply.status_code for reply in replies] == [200, 201, 200, 200, 200, 201]
    assert len(computing) == 1
    assert not computing & waiting
