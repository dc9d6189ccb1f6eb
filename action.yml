name: regreen
description: Says on the pull request what failed in CI, and whose problem it is. Runs none of its code.
branding:
  icon: check-circle
  color: green

inputs:
  token:
    description: Reads runs, logs and commits, and writes the comment.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11" # The one that constraints.txt is made with.
        update-environment: false

    - name: Install regreen
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/regreen-venv"
        "$RUNNER_TEMP/regreen-venv/bin/pip" install --quiet --constraint constraints.txt .

    - name: Restore the history
      id: history
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/regreen-home
        key: regreen-${{ runner.os }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: regreen-${{ runner.os }}-

    - name: Run regreen
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        REGREEN_HOME: ${{ runner.temp }}/regreen-home
        REGREEN_RETENTION_DAYS: "30"
        REGREEN_LOG_RETENTION_DAYS: "14"
      run: |
        regreen-venv/bin/regreen action
        if [[ $GITHUB_EVENT_NAME != workflow_run ]]; then
          regreen-venv/bin/regreen compact
        fi

    # GitHub lets a workflow_run job read the cache, but not write to it.
    - name: Save the history
      if: github.event_name != 'workflow_run'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/regreen-home
        key: ${{ steps.history.outputs.cache-primary-key }}
