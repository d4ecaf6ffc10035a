"""The parts that only the `fast` preset runs: convolutional HTMs, a CenterNet head and a refinement head."""
