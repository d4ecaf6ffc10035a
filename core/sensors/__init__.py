"""Level zero of an HTM: the features that its nodes see."""
