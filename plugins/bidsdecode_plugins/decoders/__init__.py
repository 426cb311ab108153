"""Decoders, as scikit-learn classifiers. All weigh classes equally."""
