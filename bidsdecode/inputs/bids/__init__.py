"""Finds a BIDS dataset's runs, and the files that go with each."""
