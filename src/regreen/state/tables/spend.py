"""The tables of spend."""
