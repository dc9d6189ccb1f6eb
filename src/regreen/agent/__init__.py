"""Investigations: the loop, its tools and guards. It is handed a step runner, and knows nothing of DBOS."""
