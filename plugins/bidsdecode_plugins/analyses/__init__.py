"""Analyses, which turn a study into results."""
