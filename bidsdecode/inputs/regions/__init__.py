"""Reads masks and atlases."""
