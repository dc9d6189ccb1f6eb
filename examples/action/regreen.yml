name: regreen

on:
  # Nothing from the pull request is checked out or run here.
  workflow_run: # zizmor: ignore[dangerous-triggers]
    workflows: [CI]
    types: [completed]
  # These two bring the history up to date.
  schedule:
    - cron: "17 */3 * * *"
  workflow_dispatch:

permissions: {}

# One at a time for a branch, so that two runs never both create its comment.
concurrency:
  group: regreen-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  regreen:
    name: regreen
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      actions: read # Runs, logs and artifacts
      checks: read # Annotations
      contents: read # Commits
      pull-requests: write # The comment
    steps:
      - uses: OWNER/regreen@main # Your copy of regreen. Pin it to a commit.
