# Copy to .github/workflows/bisect-acc.yml, and replace OWNER with the account that holds your copy of bisect-acc.
name: bisect-acc

on:
  issue_comment:
    types: [created]
  issues:
    types: [opened]

permissions:
  contents: read
  issues: write

jobs:
  bisect:
    # Only a filter, to spare the runner: the bot itself checks for write access.
    if: contains(github.event.comment.body || github.event.issue.body, '@bisect-acc') && github.event.sender.type != 'Bot'
    runs-on: [self-hosted, linux]
    timeout-minutes: 1430
    steps:
      - uses: OWNER/bisect-acc@main
        with:
          max-time: 23h
          arguments: |
            --explain
