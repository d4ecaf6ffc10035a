"""The HTTP routes, a thin router for each resource."""
