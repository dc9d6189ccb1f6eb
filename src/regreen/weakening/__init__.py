"""Reads a patch for edits that would get to green by weakening a check. No I/O."""
