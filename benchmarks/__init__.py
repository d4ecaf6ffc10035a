"""Experiments and timings. They are not part of the wheel."""
