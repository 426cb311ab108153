"""Patterns that another program estimated."""


class Betas:
    """Has the core read ``*_betaseries`` images, whose volumes are the patterns."""

    ready_made = True
