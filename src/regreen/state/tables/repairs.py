"""The tables of repairs."""
