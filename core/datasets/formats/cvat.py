"""CVAT's own XML, of images or of a video's frames."""

from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from foveate.core.datasets import geometry
from foveate.core.datasets.layout import split_named
from foveate.core.datasets.records import Reading, Record, Shape, joined, number

Drawn = list[tuple[Element, dict[str, str]]]  # each shape, with its attributes and those of its track


def recognises(root: Element) -> bool:
    return root.tag == "annotations" and any(child.tag in ("image", "track") for child in root)


def read(reading: Reading, file: str, root: Element) -> list[Record]:
    records = []
    for about, drawn in (*_images(root), *_frames(root)):
        name, subset = about.get("name", ""), about.get("subset", "")
        # The images of a project lie in a folder for each subset, which their names leave out.
        if not (image := reading.image(file, f"{subset}/{name}" if subset else name)):
            continue
        size = number(about.get("width")), number(about.get("height"))
        records.append(record := Record(image, file, size=size, split=split_named(subset)))
        pieces = []
        for n, (element, fields) in enumerate(drawn, 1):
            place = f"shape {n} of {name[:120]}"
            if shape := _shape(element.tag, fields, place):
                pieces.append((shape, fields.get("group_id") if element.tag in ("polygon", "mask") else None))
            elif element.tag != "tag":
                reading.lose(record, place, f"a {element.tag[:40]} outlines no object.")
        record.shapes = joined(pieces)
        record.lost |= bool(drawn) and not pieces  # a tag says nothing of where the objects are
    return records


def _images(root: Element) -> Iterator[tuple[dict[str, str], Drawn]]:
    for image in root.findall("image"):
        yield image.attrib, [(element, element.attrib) for element in image]


def _frames(root: Element) -> Iterator[tuple[dict[str, str], Drawn]]:
    """Only those that a track passes through."""
    frames: dict[str, Drawn] = defaultdict(list)
    for track in root.findall("track"):
        for element in track:
            if "frame" in element.attrib and element.get("outside") != "1":
                frames[element.attrib["frame"]].append((element, track.attrib | element.attrib))
    size = {side: root.findtext(f"meta//original_size/{side}", "") for side in ("width", "height")}
    for frame, drawn in frames.items():
        yield size | {"name": f"frame_{frame:0>6}"}, drawn


def _shape(kind: str, fields: dict[str, str], place: str) -> Shape | None:
    def numbers(*keys: str) -> list[float]:
        return [number(fields.get(key)) for key in keys]

    label, degrees = fields.get("label", ""), number(fields.get("rotation", "0"))
    if kind == "box":
        return Shape.box(label, numbers("xtl", "ytl", "xbr", "ybr"), place, degrees)
    if kind == "ellipse":
        return Shape.polygon(
            label, geometry.ellipse(numbers("cx", "cy"), numbers("rx", "ry"), degrees), place
        )
    if kind == "polygon":
        points = [point.partition(",") for point in fields.get("points", "").split(";")]
        return Shape.polygon(label, [(number(x), number(y)) for x, _, y in points], place)
    if kind == "mask":
        width, height = (int(side) for side in np.nan_to_num(numbers("width", "height")))
        outline = geometry.traced_runs(list(map(number, fields.get("rle", "").split(","))), width, height)
        return Shape.outlined(label, tuple(piece + numbers("left", "top") for piece in outline), place)
    return None
