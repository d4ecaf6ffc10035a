"""The parts that only the `catalogue` preset runs."""
