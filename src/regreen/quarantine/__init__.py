"""Tests that may fail in one known way, for a while, and the gate that lets no other failure pass."""
