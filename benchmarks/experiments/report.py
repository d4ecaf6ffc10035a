"""The trials' figures as Markdown tables, beside the published ones."""

from collections.abc import Iterable, Sequence

import numpy as np

from benchmarks.experiments import cascades, published, templates
from benchmarks.experiments.data import CONDITIONS
from benchmarks.experiments.measures import Figures

Results = dict[str, list[Figures]]
"""Each method's figures, once for each split."""

BY_OBJECT = ", unseen objects"
SYSTEMS = ("paper", "narrow σ", "2 levels", "3 levels", "fast", f"paper{BY_OBJECT}", f"fast{BY_OBJECT}")
ATTENTION = ("localisation accuracy", "overlap", "located", "clutter", "hits")
HEADS = [f"{ground} {order}" for ground, order in CONDITIONS]


def markdown(results: Results) -> str:
    """A cell is the mean ± the standard deviation over splits, with the published figure in brackets."""

    def row(method: str, title: str, figures: Iterable[str]) -> list[str]:
        if method not in results:
            return []
        return [title, str(len(results[method])), *(cell(results, method, figure) for figure in figures)]

    def across(methods: Iterable[str], measure: str) -> list[list[str]]:
        return [row(method, method, (f"{head} {measure}" for head in HEADS)) for method in methods]

    def pairs(methods: Iterable[str], rule: str) -> list[list[str]]:
        return [
            [method, str(len(results[method])), *(_pair(results[method], f"{head} {rule}") for head in HEADS)]
            for method in methods
            if method in results
        ]

    singles = list(published.SINGLE_OBJECTS)
    attention = [row("paper", name, (f"{head} {name}" for head in HEADS)) for name in ATTENTION]
    compared = ("paper", *cascades.FEATURES, *templates.VARIANTS)
    features = [row("2013", name, [name]) for figures in results.get("2013", [])[:1] for name in figures]
    tables = [
        _table("2018, section 6.1: single objects", singles, [row(m, m, singles) for m in SYSTEMS]),
        _table("2018, table 1: attention", HEADS, attention),
        _table("2018, tables 2, 4 and 6: correct detection rate", HEADS, across(compared, "paper CDR")),
        _table("2018, tables 5 and 7: recall", HEADS, across(compared, "paper recall")),
        _table("Rate / recall when each object counts once", HEADS, pairs(SYSTEMS, "once")),
        _table("Rate / recall one to one at IoU 0.5", HEADS, pairs((*SYSTEMS, *compared[1:]), "strict")),
        _table("2013, table 1: classification accuracy", ["accuracy"], features),
    ]
    return "\n".join(filter(None, tables))


def cell(results: Results, method: str, figure: str) -> str:
    values = [figures[figure] for figures in results[method]]
    digits = 2 if figure.endswith("hits") else 1 if method == "2013" else 0
    text = f"{np.mean(values):.{digits}f}"
    if len(values) > 1:
        text += f"±{np.std(values, ddof=1):.{digits}f}"
    theirs = published.figures(method).get(figure)
    return text if theirs is None else f"{text} ({theirs:.{digits}f})"


def mean(splits: Sequence[Figures], figure: str) -> float:
    return float(np.mean([figures[figure] for figures in splits]))


def _pair(splits: Sequence[Figures], prefix: str) -> str:
    return f"{mean(splits, f'{prefix} CDR'):.0f} / {mean(splits, f'{prefix} recall'):.0f}"


def _table(title: str, heads: Sequence[str], rows: list[list[str]]) -> str:
    if not any(rows):
        return ""
    lines = [["", "splits", *heads], ["---"] * (len(heads) + 2), *filter(None, rows)]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
