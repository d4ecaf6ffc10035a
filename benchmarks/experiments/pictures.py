"""The pictures of docs/papers.md: a codebook in its groups, attention's maps, and accuracy against order."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.experiments import data, published, report
from benchmarks.experiments.data import GROUNDS, ORDERS, Views
from foveate.core.attention.saliency import Saliency
from foveate.core.htm import architecture
from foveate.core.htm.architecture import LevelPlan
from foveate.core.htm.network import WINDOW
from foveate.core.imaging import drawing, images
from foveate.core.imaging.images import Picture
from foveate.core.sensors.colour import ColourPatches
from foveate.core.sensors.edges import Canny

SHOWN_PER_GROUP = 16
ZOOM = 3
SHOWN_MAPS = ("saliency", "regions", "combined")
CURVES = ("fast", "paper", "HOG", "LBP", "Haar", "NCC max")


def codebooks(views: Views, path: Path) -> None:
    """A column for each temporal group of an edge node and a colour node, with its first centres."""
    plan, sheets = LevelPlan(), []
    side = WINDOW // plan.grid
    for sensor in (Canny(), ColourPatches(space="rgb")):
        node = architecture.learn(sensor, [plan], views.rgb, np.random.default_rng(0)).levels[0].nodes[0]
        patches = node.spatial.centres.reshape(len(node.spatial.centres), side, side, -1)
        sheet = np.full((SHOWN_PER_GROUP * (side + 1), plan.groups * (side + 3), 3), 255, np.uint8)
        for group in range(node.temporal.size):
            for row, patch in enumerate(patches[node.temporal.groups == group][:SHOWN_PER_GROUP]):
                y, x = row * (side + 1), group * (side + 3)
                sheet[y : y + side, x : x + side] = np.rint(255 * patch.clip(0, 1))
        sheets.append(np.pad(sheet, ((0, side), (0, 0), (0, 0)), constant_values=255))
    _save_png(Image.fromarray(np.vstack(sheets).repeat(ZOOM, 0).repeat(ZOOM, 1)), path)


def attention(views: Views, path: Path) -> None:
    """A scene on each ground, as in the 2018 paper's figure 4."""
    sheets = []
    for ground in GROUNDS:
        picture = Picture.of(next(data.scenes(views, ground, 4, 4, seed=0)).rgb)
        attention_maps = Saliency().attention_maps(picture)
        sheets.append(
            drawing.draw_attention_maps(
                picture, replace(attention_maps, maps={k: attention_maps.maps[k] for k in SHOWN_MAPS})
            )
        )
    Image.fromarray(images.fit(drawing.sheet(sheets), 1400)).save(path, quality=80)


def accuracy_by_order(results: report.Results, path: Path) -> None:
    figure = Figure((9, 3.4), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(GROUNDS), sharey=True)
    for axes, ground in zip(panels, GROUNDS, strict=True):
        names = [f"{ground} {order} paper CDR" for order in ORDERS]
        for method in filter(results.__contains__, CURVES):
            rates = [report.mean(results[method], name) for name in names]
            width = 2.5 if method in report.SYSTEMS else 1
            axes.plot(ORDERS, rates, "o-", color=f"C{CURVES.index(method)}", label=method, lw=width, ms=3)
        axes.plot(ORDERS, [published.figures("paper")[name] for name in names], "k--", label="published")
        axes.set(xscale="log", ylim=(0, 103), title=f"On {ground}", xlabel="Objects in a scene")
        axes.set_xticks(ORDERS, list(map(str, ORDERS)))
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Correct detection rate, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path)
    _save_png(Image.open(path).convert("RGB"), path)


def _save_png(image: Image.Image, path: Path) -> None:
    image.quantize(dither=Image.Dither.NONE).save(path, optimize=True)
