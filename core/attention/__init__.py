"""Where to look: from an image to the windows that may hold an object."""
