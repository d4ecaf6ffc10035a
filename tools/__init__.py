"""Rebuilds what ships with Foveate: the pretrained models, their cards and `examples/`."""
