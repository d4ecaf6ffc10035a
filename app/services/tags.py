"""The facts about an image that a search can require: its detected labels, and its metadata."""

import json
import unicodedata
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from foveate.app.schemas import ImageQuery
from foveate.app.schemas.collections import Metadata
from foveate.app.storage.vectors import tag


def of_image(collection_id: str, labels: Iterable[str], metadata: Metadata) -> set[str]:
    facts = (fact for key, value in metadata.items() for fact in _facts(key, value))
    return set(_tags(collection_id, labels, facts))


def of_query(collection_id: str, query: ImageQuery) -> list[str]:
    return _tags(collection_id, query.label, query.where)


def _tags(collection_id: str, labels: Iterable[str], facts: Iterable[str]) -> list[str]:
    kinds = {"label": labels, "metadata": facts}
    return [
        tag(collection_id, kind, unicodedata.normalize("NFC", text)) for kind in kinds for text in kinds[kind]
    ]


def _facts(key: str, value: JsonValue) -> Iterator[str]:
    """`key:value` as a query writes it. A list gives one for each item, and nested keys join with dots."""
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _facts(f"{key}.{inner}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _facts(key, item)
    else:
        yield f"{key}:{value if isinstance(value, str) else json.dumps(value)}"
        if isinstance(value, float) and value.is_integer():
            yield f"{key}:{int(value)}"
