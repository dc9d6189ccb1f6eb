"""Explains what a user points at: files, folders, archives and standard input."""
