"""Presets: settings files, with no code of their own."""
