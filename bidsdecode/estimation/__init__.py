"""From time series to patterns."""
