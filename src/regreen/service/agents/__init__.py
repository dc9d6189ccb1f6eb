"""Custom agents: a task from an agent file, on the harness that investigates failures."""
