"""Descriptors: from an image to the vectors that search compares."""
