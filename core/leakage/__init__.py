"""Which examples are not independent, and so must stay on one side of a split."""
