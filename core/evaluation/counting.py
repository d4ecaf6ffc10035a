"""How far the counts of objects are off, whether or not each box is right."""

from collections import Counter
from collections.abc import Iterable, Sequence

from foveate.core.arrays import Indices
from foveate.core.examples import Example


def errors(
    examples: Sequence[Example], images: Indices, labels: Iterable[str]
) -> tuple[float | None, float | None]:
    """The count error and the bias of detections, each of which has an index into `examples` and a label.

    The error sums how far each label's count in each photo is off, and the bias keeps the sign, so that it
    is negative for too few. Both are fractions of the true total. Only fully boxed photos count.
    """
    whole = {i for i, example in enumerate(examples) if example.kind == "photo" and not example.partial}
    true = Counter((i, label) for i in whole for label in examples[i].labels)
    found = Counter(pair for pair in zip(images.tolist(), labels, strict=True) if pair[0] in whole)
    if not true:
        return None, None
    surplus, shortfall = (found - true).total(), (true - found).total()
    return (surplus + shortfall) / true.total(), (surplus - shortfall) / true.total()
