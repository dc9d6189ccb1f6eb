"""From the address of a run, a job or a pull request, or a stored job, to its explained failures."""
