"""Stands in for `foveate.core.training`, so that tests of jobs spend no time on learning.

It reads every example, takes `seed` milliseconds, and returns the shipped demo under a reason that
counts the examples.
"""

import os
import signal
import time
from dataclasses import replace
from functools import cache

DEADLY_SEED = 666_666  # kills the process, as running out of memory would
STEP_SECONDS = 0.02


@cache
def demo():
    from foveate.app.services.registry import find_pretrained

    return find_pretrained(None)["demo"].served.model


def train(examples, preset="auto", *, seed=0, progress, cache, fresh=False, crops=None):
    if seed == DEADLY_SEED:
        os.kill(os.getpid(), signal.SIGKILL)
    (cache / "notes").write_text("work for the next training")
    steps = round(seed / 1000 / STEP_SECONDS)
    for step in range(steps):
        progress(step / steps, "learning")
        time.sleep(STEP_SECONDS)
    assert all(example.read() for example in examples)
    name = preset if isinstance(preset, str) else type(preset).__name__
    return replace(demo(), preset=name, reason=f"{len(examples)} examples", description="")
