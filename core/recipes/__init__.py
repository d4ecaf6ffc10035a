"""How each kind of detector is learned from examples."""
