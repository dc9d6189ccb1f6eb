"""Frozen investigations with known answers, and how a version scores on them."""
