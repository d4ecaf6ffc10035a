"""YOLO's text files: boxes, polygons and poses in fractions of the image, with names kept apart."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from posixpath import basename, dirname, splitext

import yaml

from foveate.core.datasets.archive import path_parts
from foveate.core.datasets.formats.yolo_rows import Values, geometry_of
from foveate.core.datasets.records import MAX_NORMALISED, Reading, Record, Shape, number, require_unicode
from foveate.core.errors import InvalidInput
from foveate.core.examples import Split

NAME_LISTS = ("classes.txt", "labels.txt", "class_names.txt", ".names", ".labels")
MAX_YAML_BYTES = 2**20  # the parser takes seconds for a megabyte


@dataclass(frozen=True)
class Description:
    """What a data set's YAML file, or plain list of names, says. Nothing else in it is looked at."""

    file: str
    names: dict[str, str]
    keypoints: bool = False
    splits: dict[str, Split] = field(default_factory=dict)  # of folders, and of lists of images


def read(reading: Reading) -> list[Record]:
    """Nothing, unless some text file is named after an image and holds a row of numbers."""
    files = [name for name in reading.archive.ending(".txt") if not _lists_names(name)]
    rows = {
        file: {line: _parsed(row) for line, row in reading.rows(file).items()}
        for file in files
        if file not in reading.used and file not in reading.orphans
    }
    labelled = {file for file in rows if any(rows[file].values())}
    images = {file: reading.image_beside(file, required=True) for file in rows if file in labelled}
    if not any(images.values()):
        return []
    images |= {file: reading.image_beside(file, required=False) for file in rows if file not in labelled}
    descriptions = _descriptions(reading)
    for about in descriptions:
        reading.split_lists |= {basename(path): split for path, split in about.splits.items()}
    nearest = {folder: _nearest(descriptions, folder) for folder in map(dirname, rows)}
    values = [row[1:] for file in rows if images[file] for row in rows[file].values() if row]
    geometry = geometry_of(values, any(about.keypoints for about in descriptions))
    return [
        _record(reading, Record(image, file, relative=True), rows[file], nearest[dirname(file)], geometry)
        for file in rows
        if (image := images[file])
    ]


def _record(
    reading: Reading,
    record: Record,
    rows: dict[int, Values],
    about: Description | None,
    geometry: Callable[[Values], Values],
) -> Record:
    for folder, split in about.splits.items() if about else ():
        if split != "train" and f"/{folder}/" in f"/{record.image}":
            record.split = record.split or split
    for line, row in rows.items():
        place = f"line {line}"
        if not row:
            reading.lose(record, place, "it is not a class number and at least four coordinates.")
            continue
        index, values = row[0], geometry(row[1:])
        if (label := about.names.get(f"{index:.0f}") if about else f"{index:.0f}") is None:
            reading.lose(record, place, f"{about and about.file} has no name for class {index:g}.")
        elif any(abs(value) > MAX_NORMALISED for value in values):
            reading.lose(record, place, "its coordinates are not fractions of the image, from 0 to 1.")
        elif len(values) == 4:
            record.shapes.append(Shape.centred(label, values, place))
        else:
            record.shapes.append(Shape.polygon(label, values, place))
    return record


def _parsed(row: str) -> Values:
    """A class number and at least four more; or else nothing."""
    cells = [cell.rstrip(",") for cell in re.split(r"[\s;]+", row) if cell]
    index, *values = (number(cell) for cell in (cells if len(cells) > 1 else row.split(",")))
    is_label = len(values) >= 4 and index.is_integer() and not all(map(math.isnan, values))
    return [index, *values] if is_label else []


def _descriptions(reading: Reading) -> list[Description]:
    found = [
        about for file in reading.archive.ending(".yaml", ".yml") if (about := _from_yaml(reading, file))
    ]
    for file in () if found else filter(_lists_names, reading.archive.names):
        names = [require_unicode(line.strip(), file, n) for n, line in enumerate(reading.lines(file), 1)]
        found.append(Description(file, {str(i): name for i, name in enumerate(filter(None, names))}))
    return found


def _from_yaml(reading: Reading, file: str) -> Description | None:
    if b"names" not in (data := reading.archive.read(file)).replace(b"\0", b""):
        return None
    try:
        if len(data) > MAX_YAML_BYTES:
            raise ValueError
        # The base loader leaves every value as text: the others read `no` as False and `010` as 8.
        document = yaml.load(data, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise InvalidInput(
            f"{file}{where}: the class names cannot be read. Mend the YAML, in UTF-8."
        ) from error
    names = document.get("names") if isinstance(document, dict) else None
    if not isinstance(names, list | dict):
        return None
    numbered = names.items() if isinstance(names, dict) else enumerate(names)
    train, validation, test = (_folders(document.get(key)) for key in ("train", "val", "test"))
    splits: dict[str, Split] = dict.fromkeys(test, "test")
    splits.update(dict.fromkeys(validation, "validation"))  # a folder that is named as both must tune
    splits = {f: split for f, split in splits.items() if not any(f"/{f}/" in f"/{t}/" for t in train)}
    splits.update(dict.fromkeys(train, "train"))
    named = {str(index): name for index, name in numbered if isinstance(name, str)}
    return Description(file, named, "kpt_shape" in document, splits)


def _folders(value: object) -> list[str]:
    paths = value if isinstance(value, list) else [value]
    return ["/".join(path_parts(path)[-2:]) for path in paths if isinstance(path, str) and path]


def _nearest(descriptions: list[Description], folder: str) -> Description | None:
    """The names for a folder of labels: those in the deepest folder above it, or else any, if all agree."""
    above = [
        about
        for about in descriptions
        if f"/{folder}/".startswith(f"/{dirname(about.file)}/".replace("//", "/"))
    ]
    depth = max((about.file.count("/") for about in above), default=0)
    nearest = [about for about in above if about.file.count("/") == depth] or descriptions
    if other := next((about for about in nearest if about.names != nearest[0].names), None):
        raise InvalidInput(
            f"{nearest[0].file} and {other.file} name the classes differently. Remove one of them."
        )
    return nearest[0] if nearest else None


def _lists_names(file: str) -> bool:
    name = basename(file).lower()
    return name in NAME_LISTS or splitext(name)[1] in NAME_LISTS
