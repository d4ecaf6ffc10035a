"""Foveate learns objects from a few pictures, then finds, names and searches for them."""
