"""The frozen, typed values that every other package passes around."""
