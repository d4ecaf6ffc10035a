"""Recognises label files that no reader has used, so that their photos are not misread in silence."""

import re
from collections.abc import Collection, Iterator
from posixpath import basename, dirname, splitext

from foveate.core.datasets.records import Reading
from foveate.core.errors import InvalidInput

SAMPLE_LINES = 50
BINARY = (".mat", ".tfrecord", ".tfrecords", ".record", ".roi")
TABLES = (".txt", ".csv", ".tsv")
DOCUMENTS = (".json", ".jsonl", ".ndjson", ".geojson", ".manifest", ".odgt", ".xml")
GEOMETRY = (
    r"(?:b?box(?:es)?|bndbox|bounding_?(?:box(?:es)?|poly)|[xy]_?min|min_?[xy]|xtl|top_?x|x1|left|xy|points"
    r"|polygons?|rect(?:angle)?s?|segmentation|coordinates|vertices|geometry)"
)
KEY = re.compile(rf"""["<\s_]{GEOMETRY}(?:"\s*:|=["']|>)""", re.IGNORECASE)  # of JSON or XML
COLUMN = re.compile(rf"(?<![a-z]){GEOMETRY}(?![a-z])", re.IGNORECASE)
NUMBER = re.compile(r"(?<![^\s,;|])[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![^\s,;|])")
IMAGE_FOLDER = re.compile(r"(jpeg|png)?im(ages?|gs?)(_\d)?", re.IGNORECASE)
LABEL_FOLDER = re.compile(r"labels?(_\d)?", re.IGNORECASE)
MASK_FOLDER = re.compile(
    r"\w*masks?|labels?|annotations?|segmentation\w*|instances?|gt|ground_?truth", re.IGNORECASE
)


def label_files(reading: Reading) -> Iterator[str]:
    """The files that seem to say where objects are. Captions, a README or a list of classes do not."""
    for name in reading.archive.ending(*BINARY, *TABLES, *DOCUMENTS):
        if name not in reading.used and _holds_geometry(reading, name):
            yield name


def masks(classes: dict[str, str]) -> Collection[str]:
    """The images that are masks of other images, although their folder would pass for a class."""
    if not any(map(IMAGE_FOLDER.fullmatch, set(classes.values()))):
        return []
    return [name for name, folder in classes.items() if MASK_FOLDER.fullmatch(folder)]


def _holds_geometry(reading: Reading, name: str) -> bool:
    if (suffix := splitext(name)[1].lower()) in BINARY:
        return True
    try:
        lines = list(filter(str.strip, reading.lines(name)))
    except InvalidInput:  # too large or damaged to tell
        return True
    if not lines:  # as a failed export leaves it
        return bool(LABEL_FOLDER.fullmatch(basename(dirname(name))))
    if suffix in DOCUMENTS:
        return any(KEY.search(f" {line}") for line in lines)
    sample = lines[:SAMPLE_LINES]
    if suffix != ".txt" and not NUMBER.search(sample[0]):  # a header says what the numbers are
        return bool(COLUMN.search(sample[0])) or {"x", "y"} <= set(re.split(r"[\W_]+", sample[0].lower()))
    boxes = [line for line in sample if len(NUMBER.findall(line)) >= max(4, len(line.split()) / 2)]
    return bool(boxes) and len(boxes) >= len(sample) / 4
