"""Where a repository's code runs, and the only place where it does."""
