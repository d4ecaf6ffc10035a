"""Time and memory of each feature, through each interface. `make bench` runs them."""
