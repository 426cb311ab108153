"""Feature selectors, as scikit-learn transformers."""
