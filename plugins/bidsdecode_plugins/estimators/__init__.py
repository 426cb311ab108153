"""Estimators: each is a patterns × volumes operator."""
