name: bisect-acc
description: Find the PyTorch commit behind an issue's regression report, or watch the nightlies and file what breaks.
inputs:
  token:
    description: A token that can write to issues.
    default: ${{ github.token }}
  repo:
    description: A clone of PyTorch on the runner, or its URL. By default, a cached clone.
    default: ""
  wheels:
    description: A folder of wheels, an index's URL, or pypi. By default, PyTorch's indexes.
    default: ""
  max-time:
    description: When to stop and post the range so far. A job's token lasts a day.
    default: 23h
  watch:
    description: A plan's path. With it, the action makes one pass of `bisect-acc watch`, and answers no event.
    default: ""
  arguments:
    description: More flags for `bisect-acc bot` or `bisect-acc watch`, one argument a line.
    default: ""
runs:
  using: composite
  steps:
    - name: Install bisect-acc
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/bisect-acc"
        "$RUNNER_TEMP/bisect-acc/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - name: Run
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        BOT_REPO: ${{ inputs.repo }}
        BOT_WHEELS: ${{ inputs.wheels }}
        BOT_MAX_TIME: ${{ inputs.max-time }}
        BOT_WATCH: ${{ inputs.watch }}
        BOT_ARGUMENTS: ${{ inputs.arguments }}
      # exec, so that no shell that holds the token stays around.
      run: |
        mapfile -t more < <(grep . <<<"$BOT_ARGUMENTS")
        command=(bot)
        if [ -n "$BOT_WATCH" ]; then command=(watch "$BOT_WATCH" --github "$GITHUB_REPOSITORY"); fi
        exec "$RUNNER_TEMP/bisect-acc/bin/bisect-acc" "${command[@]}" --max-time "$BOT_MAX_TIME" \
          ${BOT_REPO:+--repo "$BOT_REPO"} ${BOT_WHEELS:+--wheels "$BOT_WHEELS"} "${more[@]}"
    # A job that is killed, or that runs out of time, cannot change "Working on it" itself.
    - name: Say that the job stopped
      if: (cancelled() || failure()) && inputs.watch == ''
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        BOT_ARGUMENTS: ${{ inputs.arguments }}
      run: |
        mapfile -t more < <(grep . <<<"$BOT_ARGUMENTS")
        exec "$RUNNER_TEMP/bisect-acc/bin/bisect-acc" bot --stopped "${more[@]}"
