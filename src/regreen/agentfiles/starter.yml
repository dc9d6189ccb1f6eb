# yaml-language-server: $schema=../agent.schema.json
# regreen reads this file from the default branch only. Run `regreen check` after an edit.

trigger:
  event: ci_failure
  categories: [lint, format, type]
  # branches: ["**", "!release/**"]

permissions:
  # How far a proved fix may go: comment, draft (a pull request) or push (to the failing branch).
  fix:
    lint: draft
    format: draft
    type: draft

# In dollars. The week is the last seven days.
budget: {session: 1, day: 10, week: 40}

# What a new colleague would need to be told.
# instructions: |
#   Files in src/generated/ come from `make proto`. Change the .proto file instead.

# By default the failed step is reproduced from the workflow file.
# hooks:
#   setup: [pip install -r requirements-dev.txt]
#   check: make lint
