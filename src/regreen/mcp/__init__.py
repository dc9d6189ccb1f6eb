"""The agent's read-only tools, served to other coding agents."""
