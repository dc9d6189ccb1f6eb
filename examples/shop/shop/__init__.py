"""A very small shop, with a few mistakes left in for the example logs."""
