from typing import NamedTuple

import numpy as np

from foveate.core.recipes.feature_cache import EVERY_EXAMPLE, FeatureCache, Key, fingerprint


class Crop(NamedTuple):
    tokens: np.ndarray
    xyxy: np.ndarray


class Other(Crop):
    pass


def test_an_entry_comes_back_whole_and_only_for_the_same_inputs():
    cache = FeatureCache()
    cache.table(Crop, b"network", True)[Key.of("a", 1)] = Crop(np.ones(2), np.zeros(1))
    later = FeatureCache(cache.in_use({"a"}))
    found = later.table(Crop, b"network", True)
    assert (found[Key.of("a", 1)].tokens.tolist(), found[Key.of("a", 1)].xyxy.tolist()) == ([1, 1], [0])
    assert Key.of("a", 2) not in found
    assert later.table(Crop, b"network", False) == later.table(Other, b"network", True) == {}


def test_what_no_training_asks_for_and_deleted_examples_are_dropped():
    cache, keys = FeatureCache(), [Key.of(owner) for owner in ("a", EVERY_EXAMPLE, "ab")]
    for name in ("old", "new"):
        cache.table(Crop, name).update(dict.fromkeys(keys, Crop(np.ones(1), np.ones(1))))
    later = FeatureCache(cache.in_use({"a", "ab"}))
    later.table(Crop, "new")
    last = FeatureCache(later.in_use({"a"}))
    assert (set(last.table(Crop, "new")), last.table(Crop, "old")) == (set(keys[:2]), {})


def test_inputs_do_not_run_into_each_other():
    assert fingerprint(b"ab", b"c") != fingerprint(b"a", b"bc")
