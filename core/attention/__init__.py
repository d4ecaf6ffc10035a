"""The 2018 paper's saliency attention: from an image to the windows that may hold an object."""
