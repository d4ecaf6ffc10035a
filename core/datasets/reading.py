"""From an archive to examples. Label formats are told by their content, not by their names."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from defusedxml import ElementTree

from foveate.core import examples, parallel
from foveate.core.datasets import repair, split_lists, unread
from foveate.core.datasets.archive import LEGACY_NAMES, Archive, Skipped
from foveate.core.datasets.formats import FORMATS, SUFFIXES, table, titles
from foveate.core.datasets.layout import is_background, is_set_apart, is_unlabelled
from foveate.core.datasets.records import Reading, Record
from foveate.core.datasets.sheets import Sheet
from foveate.core.errors import InvalidInput
from foveate.core.examples import Example, Split
from foveate.core.progress import Progress, silent

SYNTAX_ERRORS = (ValueError, LookupError, RecursionError, ElementTree.ParseError)
NOT_PICTURES = ".txt", ".md", ".yaml", ".yml", ".names", ".labels", ".data", ".cache", *SUFFIXES

Made = tuple[Example, list[Skipped]]


@dataclass(frozen=True, eq=False)
class Dataset:
    """`format` is the name of one of `FORMATS`, or `folders`.

    `without_labels` holds the ids of those for which the archive gives none: unlabelled photos, and those
    that are negatives only because they have no YOLO label file. They never replace stored labels.
    """

    format: str
    examples: list[Example]
    skipped: list[Skipped]
    without_labels: frozenset[str] = frozenset()

    @property
    def boxes(self) -> int:
        return sum(len(example.labels) for example in self.examples)

    def marked_partial(self) -> Dataset:
        """Any photo may hold objects without boxes, except those that were put among the background."""
        examples = [
            replace(each, partial=True) if each.kind == "photo" and not is_background(each.name) else each
            for each in self.examples
        ]
        unlabelled = {example.id for example in examples if example.is_unlabelled}
        return replace(self, examples=examples, without_labels=self.without_labels | unlabelled)


def read_dataset(archive: Archive, progress: Progress = silent) -> Dataset:
    """Every usable example. The examples read their files from `archive`, so keep it open."""
    reading = Reading(archive)
    with np.errstate(all="ignore"):
        found, unknown = _label_records(reading, progress)
    # An export in two formats counts as the one that covers more images.
    formats = sorted(found, key=lambda name: -len(found[name]))
    records = _one_for_each_image(reading, [found[name] for name in formats])
    makers: dict[str, Callable[[], Made]] = {r.image: partial(repair.example_of, r, archive) for r in records}
    if not formats:
        classes = _classes(reading, unknown)
        makers = {name: partial(_single, archive, name, label) for name, label in classes.items()}
    without_file = {name for name in archive.images if name not in makers and not is_background(name)}
    why_not = _why_no_negatives(reading, formats)
    for name in (name for name in archive.images if name not in makers):
        if is_set_apart(name) or not why_not:
            makers[name] = partial(repair.example_of, Record(name, name), archive)
        else:
            reading.skip(name, why_not)
    for name in sorted(set(archive.names) - {*archive.images, *archive.ending(*NOT_PICTURES)}):
        reading.skip(name, "It is neither an image nor a label file.")
    made = list(_make(reading, makers, split_lists.read(reading, records), progress))
    usable = _without_repeats(reading, made if formats else examples.of_one_kind(made))
    if not usable:
        first = "".join(f" {each.file}: {each.reason}" for each in reading.skipped[:1])
        advice = "" if formats else f" Give a folder for each class, or {titles()} labels."
        raise InvalidInput(f"No labelled image was found.{first}{advice}")
    silent_on = frozenset(e.id for e in usable if not e.labels and (e.partial or e.name in without_file))
    return Dataset(formats[0] if formats else "folders", usable, reading.skipped, silent_on)


def _label_records(reading: Reading, progress: Progress) -> tuple[dict[str, list[Record]], list[Skipped]]:
    """The records of each format, and the files that are of no known format."""
    found: dict[str, list[Record]] = defaultdict(list)
    unknown, broken = [], []

    def add(format: str, records: list[Record]) -> None:
        found[format] += records
        reading.used.update(record.source for record in records)

    for file in reading.archive.ending(*SUFFIXES):
        progress(0, "reading labels")
        suffix = file.lower().rpartition(".")[2]
        try:
            document = _parse(reading, file, suffix)
        except (InvalidInput, *SYNTAX_ERRORS) as error:
            broken.append(Skipped(file, f"It cannot be read as {suffix.upper()}: {str(error)[:200]}"))
            continue
        candidates = tuple(each for each in FORMATS if suffix in each.suffixes)
        if known := next((each for each in candidates if each.reader.recognises(document)), None):
            add(known.name, known.reader.read(reading, file, document))
        elif isinstance(document, Sheet):
            unknown.append(Skipped(file, table.NO_HEADER))
        else:
            unknown.append(Skipped(file, f"It does not hold {titles(candidates)} labels."))
    for each in FORMATS:
        if not each.suffixes and (records := each.reader.read(reading)):
            add(each.name, records)
    # Without this, photos whose labels are broken would pass for classes named after their folders.
    if not reading.used and (broken or found):
        faults = broken or [*reading.orphans.values()] or reading.skipped
        raise _unusable(faults[0] if faults else Skipped(file, "It labels no image."))
    reading.skipped += broken + unknown
    return {name: records for name, records in found.items() if records}, unknown


def _parse(reading: Reading, file: str, suffix: str) -> Any:
    if suffix == "json":
        return json.loads(reading.archive.read(file))
    if suffix == "xml":
        return ElementTree.fromstring(reading.archive.read(file).strip(b"\r\n \t"))
    return Sheet(file, reading.lines(file))


def _classes(reading: Reading, unknown: list[Skipped]) -> dict[str, str]:
    """The class of each image, unless the folders only seem to be classes because no labels were read."""
    classes = reading.layout.classes()
    if file := next(unread.label_files(reading), None):
        said = reading.orphans.get(file) or next((each for each in unknown if each.file == file), None)
        raise _unusable(said or Skipped(file, "It seems to hold labels, in a format that is not read."))
    if unknown and len(set(classes.values())) < 2:
        raise _unusable(unknown[0])
    for mask in unread.masks(classes):
        raise _unusable(Skipped(mask, "It seems to be a mask, and labels that are images are not read."))
    for label in sorted(reading.archive.garbled.intersection(classes.values())):
        raise InvalidInput(f"The class folder {label[:60]!r} has a garbled name. {LEGACY_NAMES}")
    return classes


def _unusable(fault: Skipped) -> InvalidInput:
    return InvalidInput(
        f"No labels could be used. {fault.file}: {fault.reason} Foveate reads {titles()}. "
        "If the folders are the classes, leave out the label files."
    )


def _why_no_negatives(reading: Reading, formats: list[str]) -> str | None:
    """Why an image without a record is skipped. YOLO makes it a negative, unless its file may be astray."""
    if formats != ["yolo"]:
        return "No label file names it." if formats else "It is in no class's folder."
    if stray := next(unread.label_files(reading), None):
        return f"It has no label file, but is not taken for background, because {stray} may be meant for it."
    return None


def _one_for_each_image(reading: Reading, formats: list[list[Record]]) -> list[Record]:
    """The first format that has the image wins; within it, the record with the most objects."""
    chosen: dict[str, Record] = {}
    for records in formats:
        for record in sorted(records, key=lambda record: -len(record.shapes)):
            first = chosen.setdefault(record.image, record)
            if len(first.shapes) != len(record.shapes):
                reading.skip(
                    record.source,
                    f"Its labels for {record.image} differ from {first.source}, which was used.",
                )
    return sorted(chosen.values(), key=lambda record: record.image)


def _single(archive: Archive, name: str, label: str) -> Made:
    example = examples.single(archive.read(name), name, label, max_pixels=archive.limits.image_pixels)
    return replace(example, read=partial(archive.read, name)), []


def _make(
    reading: Reading, makers: dict[str, Callable[[], Made]], splits: dict[str, Split], progress: Progress
) -> Iterator[Example]:
    def attempt(name: str) -> tuple[Example | None, list[Skipped]]:
        try:
            with np.errstate(all="ignore"):  # a NaN or infinity is found, and listed, afterwards
                return makers[name]()
        except InvalidInput as error:
            return None, [Skipped(name, str(error))]

    for name, (example, skipped) in zip(
        makers, parallel.map(attempt, makers, progress, "reading images"), strict=True
    ):
        reading.skipped += skipped
        if example:
            is_partial = example.partial or (is_unlabelled(name) and not example.labels)
            split = example.split or splits.get(name) or reading.layout.split(name)
            yield replace(example, split=split, partial=is_partial)


def _without_repeats(reading: Reading, made: list[Example]) -> list[Example]:
    """One example for each distinct file. One that lies in two classes is in neither."""
    same: dict[str, list[Example]] = defaultdict(list)
    for example in made:
        same[example.id].append(example)
    usable = []
    for group in same.values():
        first, *others = sorted(
            group, key=lambda e: (-len(e.labels), e.partial, e.split == "test", e.split == "validation")
        )
        for other in others:
            reading.skip(other.name, f"It is the same file as {first.name}.")
        if first.kind != "photo" and (rival := next((e for e in others if e.labels != first.labels), None)):
            reading.skip(first.name, f"It is also in another class, as {rival.name}. Keep one of them.")
        else:
            usable.append(first)
    return usable
