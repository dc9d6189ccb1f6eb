"""The tables of slack."""
