"""Reads tables as people type them."""
