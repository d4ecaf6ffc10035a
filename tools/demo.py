"""Trains `demo`, and writes its card from its own scores."""

import sys
from collections import Counter
from dataclasses import replace

from PIL import Image, ImageOps

from foveate.core import examples, model_file, training
from foveate.core.examples import Example
from foveate.core.model import Model
from tools import classes, pictures

MODELS = pictures.ROOT / "models"
NAME = "demo"
SIDE = 128
TURNS = (-20, -10, 10, 20)

DESCRIPTION = (
    "It knows only emoji, of ten kinds, and shows how quick a taught model is. For photos, use `common`."
)
CARD = """\
# {name}

A `{preset}` model that finds and names {count} kinds of emoji:
{labels}.

It shows how the service works before you have taught it anything, with no download. It knows no real objects:
for photos, use [`common`](common.md).

## Training

{objects} objects, as {examples} cut-outs of {side} pixels. `make models` rebuilds it and this card.
The pictures are Microsoft's Fluent emoji (MIT licence; see [CREDITS.md](CREDITS.md)), and their sorting into
classes is model-labelled. The objects in `examples/` are left out.

## Scores

On scenes composed from objects held out of training,
at IoU 0.5 and the model's threshold of {threshold:.2f}. The served model was then fitted on all.
Its pretrained localizer, which finds objects without naming them, had seen the held-out ones.
{note}
| Label | Objects trained on | Scored | Precision | Recall | AP50 |
|---|---|---|---|---|---|
{rows}
"""


def training_examples() -> list[Example]:
    made = []
    for label, codes in classes.DEMO.items():
        for code in sorted(set(codes.split()) - classes.UNSEEN):
            upright = pictures.cutout(code)
            views = [upright, ImageOps.mirror(upright)]
            views += [upright.rotate(turn, Image.Resampling.BICUBIC, expand=True) for turn in TURNS]
            for n, view in enumerate(views):
                square = ImageOps.pad(
                    view.crop(pictures.outline_box(view)), (SIDE, SIDE), Image.Resampling.LANCZOS
                )
                made.append(examples.single(pictures.png(square), f"{label}/{code}-{n}.png", label, "cutout"))
    return made


def build() -> None:
    taught = training_examples()
    model = replace(training.train(taught, "fast"), description=DESCRIPTION)
    data = model_file.dump(model)
    pictures.write(MODELS, {NAME + model_file.SUFFIX: data, f"{NAME}.md": card(model, len(taught)).encode()})
    print(f"{NAME}: {len(data) / 1e6:.1f} MB, AP50 {_figure(model.evaluation.ap50)}", file=sys.stderr)


def card(model: Model, example_count: int) -> str:
    scores, labels = model.evaluation, model.detector.labels
    trained = Counter(
        label for code, label in classes.LABEL_OF.items() if label in labels and code not in classes.UNSEEN
    )
    rows = [
        (label, trained[label], s.objects, s.precision, s.recall, s.ap50)
        for label, s in scores.labels.items()
    ]
    rows.append(("**All**", trained.total(), scores.objects, scores.precision, scores.recall, scores.ap50))
    return CARD.format(
        name=NAME,
        preset=model.preset,
        count=len(labels),
        labels=", ".join(f"`{label}`" for label in labels),
        objects=trained.total(),
        examples=example_count,
        side=SIDE,
        threshold=scores.threshold,
        note=f"{scores.note}\n" if scores.note else "",
        rows="\n".join(f"| {' | '.join([*map(str, row[:3]), *map(_figure, row[3:])])} |" for row in rows),
    )


def _figure(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:.2f}"
