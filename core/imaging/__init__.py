"""Reading, resizing, tiling and drawing images."""
