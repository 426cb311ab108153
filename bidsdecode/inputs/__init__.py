"""The input side: the only code that reads a dataset."""
