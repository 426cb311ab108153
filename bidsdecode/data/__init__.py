"""Plain values: trials, patterns, geometries and results."""
