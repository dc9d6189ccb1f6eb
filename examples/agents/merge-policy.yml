# Holds each pull request to the team's rules. To enforce them, require the check "regreen / merge-policy".
trigger:
  event: pull_request
  branches: [main]

instructions: |
  Decide whether this pull request meets our merge policy:
  1. A change in behaviour comes with a test that would fail without it.
  2. No test is deleted, skipped or loosened, unless the description says why.
  3. A database migration only adds. Dropping or renaming needs a pull request of its own.
  4. The description says why the change is made.

  Read the description and the whole diff. Pass the check only if every rule holds.
  If one does not, comment with the rule, the file, and the smallest change that would meet it.
  If all hold, do not comment.

tools: [pull_request, diff, read_file, commits]

permissions:
  outputs: [check, comment]

budget: {session: 0.50, day: 10, week: 40}
