"""The lf language."""
