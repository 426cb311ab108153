"""Reads volumes and surfaces."""
