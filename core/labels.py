"""Refusing a label that a model does not have, with the labels that the user may have meant."""

import difflib
from collections.abc import Collection, Sequence

from foveate.core.errors import InvalidInput

MAX_LISTED = 12
MAX_SUGGESTED = 3
MAX_QUOTED = 80  # characters of a label


def require_known(labels: Collection[str], known: Sequence[str]) -> None:
    if not (unknown := set(labels).difference(known)):
        return
    label = min(unknown)[:MAX_QUOTED]
    if "," in label and all(part.strip() in known for part in label.split(",")):
        advice = "Repeat the option for each label, with no commas."
    elif len(known) > MAX_LISTED and (nearest := _nearest(label, known)):
        advice = f"The nearest of its {len(known)} labels: {_listed(nearest)}."
    else:
        more = f", and {len(known) - MAX_LISTED} more" if len(known) > MAX_LISTED else ""
        advice = f"It has {_listed(known[:MAX_LISTED])}{more}."
    raise InvalidInput(f"The model has no label {label!r}. {advice}")


def _nearest(label: str, known: Sequence[str]) -> list[str]:
    """Those that hold it or are held by it, as `phone` and `cell phone`, and then those spelt most alike."""
    wanted, by_spelling = label.casefold(), {each.casefold(): each for each in known}
    overlapping = [each for each in by_spelling if each in wanted or wanted in each]
    alike = difflib.get_close_matches(wanted, by_spelling, MAX_SUGGESTED)
    return [by_spelling[each] for each in dict.fromkeys(alike + overlapping)][:MAX_LISTED]


def _listed(labels: Sequence[str]) -> str:
    return ", ".join(repr(label[:MAX_QUOTED]) for label in labels)
