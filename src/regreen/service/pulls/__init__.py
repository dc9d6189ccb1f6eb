"""The comment and the check on a pull request, and what people ask for there."""
