"""Walking and spoiling JSON documents."""

ODD_VALUES = [
    None, True, 0, 1, -1, 2, 3, 7, 0.5, 1e-30, 1e30, 1e308, 255, 4096, 2**31, 2**70,
    float("nan"), float("inf"), "", "0", "1", "a.b.jpg", "\ud800",
    [], [[]], [0], [0, 0], [[0, 0]], [[1, 2], [3, 4], [5, 9]], {}, {"x": 1},
]  # fmt: skip


def places(node):
    """Each value in a document, as its holder and its key there."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def copied(node):
    """New lists and dictionaries around the same leaves."""
    if isinstance(node, dict):
        return {key: copied(value) for key, value in node.items()}
    return [copied(value) for value in node] if isinstance(node, list) else node


def edited(document, edits):
    """Every three bytes replace one value with an odd one, or remove it."""
    for high, low, choice in zip(*[iter(edits)] * 3, strict=False):
        if found := list(places(document)):
            holder, key = found[(high * 256 + low) % len(found)]
            if choice < 240:
                holder[key] = copied(ODD_VALUES[choice % len(ODD_VALUES)])
            else:
                del holder[key]
    return document
