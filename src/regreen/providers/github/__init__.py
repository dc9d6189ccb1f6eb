"""GitHub as a code host, and GitHub Actions as a CI system."""
