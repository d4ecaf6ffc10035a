"""Trains the shipped models, and writes a card for each from its own scores."""

import sys
from collections import Counter

from PIL import Image, ImageOps

from benchmarks.shipped import classes, pictures
from foveate.core import examples, model_file, training
from foveate.core.examples import Example
from foveate.core.model import Model

MODELS = pictures.ROOT / "models"
PRESETS = {"demo": "fast", "demo-paper": "paper"}
SIDE = 128  # the paper's window
TURNS = (-20, -10, 10, 20)  # `paper` learns from the examples as given, and its file grows with each

REMARKS = {
    "fast": "Its primer, which finds objects without naming them, had seen the held-out ones.",
    "paper": "This is far harder than the paper's test: objects come in many sizes on photo-like clutter,\n"
    "while its windows are always 128 pixels. [papers.md](../docs/papers.md) has the paper's protocol.",
}
CARD = """\
# {name}

A `{preset}` model that finds and names {count} kinds of emoji:
{labels}.

It shows how the service works before you have taught it anything. It knows no real objects: in a photo,
expect {in_photos}.

## Training

{objects} objects, as {examples} cut-outs of {side} pixels. `make models` rebuilds it and this card.
The pictures are Microsoft's Fluent emoji (MIT licence; see [CREDITS.md](CREDITS.md)), and their sorting into
classes is model-labelled. The objects in `examples/` are left out.

## Scores

On scenes composed from objects held out of training,
at IoU 0.5 and the model's threshold of {threshold:.2f}. The served model was then fitted on all.
{remark}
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


def build(name: str) -> None:
    taught = training_examples()
    model = training.train(taught, PRESETS[name])
    data = model_file.dump(model)
    pictures.write(
        MODELS, {name + model_file.SUFFIX: data, f"{name}.md": card(name, model, len(taught)).encode()}
    )
    print(f"{name}: {len(data) / 1e6:.1f} MB, AP50 {_figure(model.evaluation.ap50)}", file=sys.stderr)


def card(name: str, model: Model, example_count: int) -> str:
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
        name=name,
        preset=model.preset,
        count=len(labels),
        labels=", ".join(f"`{label}`" for label in labels),
        in_photos="few detections"
        if model.detector.threshold
        else "a name for every window, since it has no background class",
        objects=trained.total(),
        examples=example_count,
        side=SIDE,
        threshold=scores.threshold,
        remark=REMARKS[model.preset],
        note=f"{scores.note}\n" if scores.note else "",
        rows="\n".join(f"| {' | '.join([*map(str, row[:3]), *map(_figure, row[3:])])} |" for row in rows),
    )


def _figure(share: float | None) -> str:
    return "–" if share is None else f"{share:.2f}"
