"""Reproduce a failure, fix it, prove the fix and offer it."""
