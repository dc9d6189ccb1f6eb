# Every Monday: a draft pull request that adds the week to CHANGELOG.md, and a summary in Slack.
trigger:
  event: schedule
  cron: "0 9 * * mon"

instructions: |
  Write release notes for the commits on the default branch since your last run; on your first, for the last seven days.
  Group them under Added, Changed and Fixed, in words that a user of the product understands. Leave out chores.
  Then look up the default branch's jobs and test results for that time, and end with one line on how the tests stand:
  how many ran on the newest commit, and which fail or are flaky. Never call it green unless it is.

  Open a draft that adds the notes under today's date at the top of CHANGELOG.md, and send the highlights to Slack.
  If nothing changed for users, send nothing.

tools: [commits, diff, read_file, sql, test_history]

permissions:
  outputs: [draft, slack]

budget: {session: 1, day: 2, week: 4}
