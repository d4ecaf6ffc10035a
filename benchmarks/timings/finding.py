"""Finding the rest from five marks, through each interface, on small and large fields of coins."""

from functools import partial
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

import foveate
from benchmarks.service.processes import Server
from benchmarks.timings import clock
from benchmarks.timings.report import Report

MARKS = (22, 35, 68, 75), (81, 39, 121, 74), (131, 29, 180, 74), (24, 104, 67, 146), (84, 107, 122, 145)
FIELDS = {"24 coins": (1, 1), "384 coins": (4, 1), "384 coins in 16 megapixels": (4, 3)}
"""How often the photo is repeated along each side, and how far it is then enlarged."""


def measure(folder: Path, report: Report) -> None:
    with Server(folder / "find", worker=False) as server, foveate.Client(server.url) as client:
        for name, (repeats, zoom) in FIELDS.items():
            field, path = (
                Image.fromarray(np.tile(skimage.data.coins(), (repeats, repeats))),
                folder / f"{name}.jpg",
            )
            field.resize((zoom * field.width, zoom * field.height)).save(path, quality=90)
            marks = [("coin", [zoom * edge for edge in box]) for box in MARKS]
            options = [f"--mark={','.join(map(str, box))}" for _, box in marks]
            ways: dict[str, clock.Call] = {
                "Python": partial(foveate.find, path, marks),
                "HTTP": partial(client.find, path, marks),
                "command": partial(clock.command, "find", path, *options),
            }
            report.times(f"find, {name}", {way: clock.repeated(call) for way, call in ways.items()})
            report.plain("found", len(foveate.find(path, marks).detections), "coins")
