"""Where models, examples and collections are kept."""
