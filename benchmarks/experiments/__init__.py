"""The experiments of both papers, and some that they did not run."""
