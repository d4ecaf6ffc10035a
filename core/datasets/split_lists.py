"""Splits that an archive gives in lists of images, or in the names of its label files."""

import re
from collections.abc import Collection, Iterator
from posixpath import basename, splitext

from foveate.core.datasets.archive import path_parts
from foveate.core.datasets.layout import split_named
from foveate.core.datasets.records import Reading, Record
from foveate.core.examples import Split

PRECEDENCE: tuple[Split, ...] = ("test", "validation", "train")  # of an image in two lists, the later wins
DARKNET_LIST = re.compile(r"\s*(train|valid)\s*=\s*(.+?)\s*")
WITH_CLASS = re.compile(r"(.*\.[a-z]\w+)\s+\d+", re.IGNORECASE)  # `cat/1.jpg 0`


def read(reading: Reading, records: Collection[Record]) -> dict[str, Split]:
    """The split of each image that is listed, as in `val.txt`, VOC's `ImageSets` or `instances_val.json`."""
    by_source = {r.image: split for r in records if not _is_own(r) and (split := _of_file(r.source))}
    splits = by_source if len(set(by_source.values())) > 1 else {}  # a lone `test.json` is just a name
    declared = reading.split_lists | dict(_darknet(reading))
    lists = {
        file: split
        for file in reading.archive.ending(".txt")
        if file not in reading.used and (split := declared.get(basename(file)) or _of_file(file))
    }
    for file in sorted(lists, key=lambda file: PRECEDENCE.index(lists[file])):
        for row in reading.rows(file).values():
            reference = match[1] if (match := WITH_CLASS.fullmatch(row)) else row
            if image := reading.layout.find(reference, file):
                splits[image] = lists[file]
    return splits


def _is_own(record: Record) -> bool:
    """Whether the label file is named after its image, which may well be `test_3.jpg`."""
    return splitext(basename(record.source))[0].endswith(splitext(basename(record.image))[0])


def _of_file(file: str) -> Split | None:
    named = set(filter(None, map(split_named, re.split(r"[\W_]+", basename(file)))))
    return named.pop() if len(named) == 1 else None


def _darknet(reading: Reading) -> Iterator[tuple[str, Split]]:
    for file in reading.archive.ending(".data"):
        found = filter(None, map(DARKNET_LIST.fullmatch, reading.rows(file).values()))
        for match in sorted(found, key=lambda match: match[1] == "train"):  # one list for both only trains
            yield "".join(path_parts(match[2])[-1:]), "train" if match[1] == "train" else "validation"
