"""Cross-validation, metrics and permutation tests: the services that analyses use."""
