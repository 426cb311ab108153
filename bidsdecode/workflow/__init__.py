"""Takes a command from its settings to its saved results."""
