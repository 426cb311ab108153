"""The command line: its parser, its console table and its Boutiques descriptor."""

from bidsdecode.cli.command import main

__all__ = ["main"]
