"""Bytes to clean lines, steps, causes, failed tests and signatures."""
