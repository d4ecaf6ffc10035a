import numpy as np

from foveate.core.recipes.feature_cache import EVERY_EXAMPLE, FeatureCache, fingerprint


def test_an_array_comes_back_only_for_the_same_inputs():
    cache = FeatureCache()
    cache.scope(b"network", True)["a view"] = np.ones(2)
    later = FeatureCache(cache.in_use({"a"}))
    assert later.scope(b"network", True)["a view"].tolist() == [1, 1]
    assert later.scope(b"network", False) == later.scope(b"other", True) == {}


def test_what_no_training_asks_for_and_deleted_examples_are_dropped():
    cache = FeatureCache()
    for scope in ("old", "new"):
        cache.scope(scope).update({key: np.ones(1) for key in ("a view", "ab view", EVERY_EXAMPLE)})
    later = FeatureCache(cache.in_use({"a", "ab"}))
    later.scope("new")
    last = FeatureCache(later.in_use({"a"}))
    assert (set(last.scope("new")), last.scope("old")) == ({"a view", EVERY_EXAMPLE}, {})


def test_inputs_do_not_run_into_each_other():
    assert fingerprint(b"ab", b"c") != fingerprint(b"a", b"bc")
