"""`pip install atheris`, then `python -m tests.fuzz image|labels|archive|container|model`.

Options such as `-max_total_time=120` go to libFuzzer. The corpus and failures are kept in `.cache/fuzz/`.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["foveate"]):
    from tests.fuzz.targets import TARGETS

name, *options = sys.argv[1:]
target, seeds = TARGETS[name]
corpus = Path(".cache/fuzz") / name
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={corpus}-", "-timeout=20", *options], target)
atheris.Fuzz()
