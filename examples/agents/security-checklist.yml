# Goes through a checklist before a merge, and keeps the result in one comment.
trigger:
  event: pull_request
  paths: ["**", "!docs/", "!**/*.md"]

instructions: |
  Review what this pull request adds, reading the code around a change where the diff is not enough.
  Comment with this list. Tick an item that holds or does not apply; under any other, name the file and line.
  - [ ] No secret, token or key is added ([REDACTED] in an added line is one)
  - [ ] Input reaches SQL, shells, paths and templates only as a parameter, or escaped
  - [ ] Each new endpoint checks who is calling, and what they may touch
  - [ ] Nothing personal or secret is logged
  - [ ] New dependencies are pinned, and their names are spelt like the well-known ones
  - [ ] Workflows gain no permission, and run no code from forks with secrets

  Fail the check only for a problem that you can point to. Give no general advice.

tools: [pull_request, diff, read_file]

permissions:
  outputs: [check, comment]

budget: {session: 1, day: 15, week: 60}
