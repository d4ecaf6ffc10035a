"""With this folder on PYTHONPATH, a real worker process trains with `tests/stand_in/quick_training.py`."""

import sys

if "--supervised" in sys.orig_argv or "worker" in sys.orig_argv:
    import quick_training

    sys.modules["foveate.core.training"] = quick_training
