"""Labelled images as users bring them, and the scenes composed from them."""
