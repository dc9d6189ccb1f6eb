# The agent that explains a failure or answers a question where a repository has none of its own.
name: triage
trigger:
  event: ci_failure
budget: {session: 1, day: 10, week: 40}
