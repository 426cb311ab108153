"""Run with pytest, once the package is installed."""

from bidsdecode import testing


def test_selector():
    testing.check_selector("clustered:k=15")


def test_decoder():
    testing.check_decoder("pls")


def test_analysis():
    testing.check_analysis("learning-curve")
