"""Splitters, which make folds."""
