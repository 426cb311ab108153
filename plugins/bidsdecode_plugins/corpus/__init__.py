"""``bidsdecode-features``: a features table from a plain-text corpus."""
