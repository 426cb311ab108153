"""The output side: the only code that names and writes files."""
