"""From facts to a verdict, by pure functions."""
