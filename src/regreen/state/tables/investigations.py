"""The tables of investigations."""
