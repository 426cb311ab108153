"""The contract that plugins keep, the hooks that register them, and the registry."""
