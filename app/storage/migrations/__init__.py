"""The catalogue's schema, one numbered step at a time."""
