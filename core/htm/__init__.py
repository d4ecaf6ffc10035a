"""Hierarchical Temporal Memory: nodes that pool patterns in space, then in time."""
