"""YOLO's text files: boxes, polygons and oriented boxes in fractions of the image, with names kept apart."""

import math
import re
from dataclasses import dataclass, field
from posixpath import basename, dirname, splitext

import yaml

from foveate.core.datasets.archive import path_parts
from foveate.core.datasets.records import Reading, Record, Shape, number, require_unicode
from foveate.core.errors import InvalidInput
from foveate.core.examples import Split

NAME_LISTS = ("classes.txt", "labels.txt", "class_names.txt", ".names", ".labels")
MAX_YAML_BYTES = 2**20  # the parser takes seconds for a megabyte
NOT_NORMALISED = 2  # tools let a box stick out a little; past this, the numbers are pixels


@dataclass(frozen=True)
class Description:
    """What a data set's YAML file, or plain list of names, says. Nothing else in it is looked at."""

    file: str
    names: dict[str, str]
    keypoints: bool = False
    splits: dict[str, Split] = field(default_factory=dict)  # of the folders that are not for training


def read(reading: Reading) -> list[Record]:
    """Nothing, unless some text file is named after an image and holds a row of numbers."""
    files = [name for name in reading.archive.ending(".txt") if not _lists_names(name)]
    rows = {file: _rows(reading, file) for file in files}
    labelled = {file for file in files if any(map(_is_numbers, rows[file].values()))}
    if not any(reading.layout.find(_stem(file), file) for file in labelled):
        return []
    descriptions = _descriptions(reading)
    nearest = {folder: _nearest(descriptions, folder) for folder in map(dirname, files)}
    records = []
    for file in files:
        if file in labelled:
            image = reading.image(file, _stem(file))
        else:  # an empty or broken label file, or else a README
            image = reading.layout.find(_stem(file), file)
        if image:
            records.append(_record(reading, image, file, rows[file], nearest[dirname(file)]))
    return records


def _record(
    reading: Reading, image: str, file: str, rows: dict[int, str], about: Description | None
) -> Record:
    record = Record(image, file, relative=True)
    if about:
        record.split = next(
            (split for folder, split in about.splits.items() if f"/{folder}/" in f"/{image}"), None
        )
    for line, row in rows.items():
        place = f"line {line}"
        if not _is_numbers(row):
            reading.lose(record, place, "it is not a class number and at least four coordinates.")
            continue
        index, *values = _numbers(row)
        if about and about.keypoints:
            values = values[:4]
        values = values[: len(values) // 2 * 2]  # an odd one at the end is a confidence
        if (label := about.names.get(f"{index:.0f}") if about else f"{index:.0f}") is None:
            reading.lose(record, place, f"{about and about.file} has no name for class {index:g}.")
        elif any(abs(value) > NOT_NORMALISED for value in values):
            reading.lose(record, place, "its coordinates are not shares of the image, from 0 to 1.")
        elif len(values) == 4:
            x, y, width, height = values
            corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            record.shapes.append(Shape.box(label, corners, place))
        else:
            record.shapes.append(Shape.polygon(label, values, place))
    return record


def _rows(reading: Reading, file: str) -> dict[int, str]:
    try:
        lines = reading.lines(file)
    except InvalidInput as error:
        return {1: str(error)}  # not numbers, so its image does not pass for a negative
    return {n: line for n, line in enumerate(map(str.strip, lines), 1) if line and not line.startswith("#")}


def _numbers(row: str) -> list[float]:
    cells = [cell.rstrip(",") for cell in re.split(r"[\s;]+", row) if cell]
    return [number(cell) for cell in (cells if len(cells) > 1 else row.split(","))]


def _is_numbers(row: str) -> bool:
    index, *values = _numbers(row)
    return len(values) >= 4 and index.is_integer() and not all(map(math.isnan, values))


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


def _stem(file: str) -> str:
    return splitext(basename(file))[0]
