"""Compiled searchlight paths. Each gives the scores that its decoder's ``fit`` would."""
