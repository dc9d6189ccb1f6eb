"""The teammate in Slack. Only `api` and `listening` import the SDK, and only once Slack is set up."""
