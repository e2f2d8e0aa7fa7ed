# Copy to .github/workflows/watch.yml, with watch-plan.yaml at the repository's root, and replace OWNER with the
# account that holds your copy of bisect-acc.
name: watch the nightlies

on:
  schedule:
    - cron: "17 13 * * *"
  workflow_dispatch:

permissions:
  contents: read
  issues: write

concurrency: bisect-acc-watch

jobs:
  watch:
    # The state stays in the runner's folder that --out names, so use a label that only one runner has.
    runs-on: [self-hosted, linux]
    timeout-minutes: 1430
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: OWNER/bisect-acc@main
        with:
          watch: watch-plan.yaml
          max-time: 22h
          arguments: |
            --out=/srv/bisect-acc/watch
