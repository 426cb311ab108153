"""The HTML reports, built from the saved derivatives alone."""
