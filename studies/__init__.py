"""A run and its results."""
