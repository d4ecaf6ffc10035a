import pytest

from foveate.core.errors import InvalidInput
from foveate.core.labels import require_known
from foveate.core.pretrained.detr import CLASSES


@pytest.mark.parametrize(
    ("asked", "known", "advice"),
    [
        ("car", ("bolt", "nut"), "It has 'bolt', 'nut'."),
        ("Person", CLASSES, "labels: 'person'"),
        ("phone", CLASSES, "'cell phone'"),
        ("motorbike", CLASSES, "labels: 'motorcycle'"),
        ("person,car", CLASSES, "Repeat the option"),
        ("止血钳", CLASSES, "'stop sign', and 68 more."),
    ],
)
def test_an_unknown_label_is_answered_with_those_that_may_be_meant(asked, known, advice):
    with pytest.raises(InvalidInput, match="has no label") as refusal:
        require_known([known[0], asked], known)
    assert advice in str(refusal.value)
