# For GitHub Actions, as .github/workflows/saltern.yml. `saltern init` puts it there.
name: Saltern

on:
  push:
    branches: [main, master]
  pull_request:

permissions:
  contents: read
  pull-requests: write

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # The merge with base needs the whole history.
          fetch-depth: 0
          submodules: true
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: '3.12'

      - name: Check
        run: bin/saltern check

      # The exit code 1 means only that something would change.
      - name: Diff
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        env:
          BASE: ${{ github.base_ref }}
        run: |
          bin/saltern diff "origin/$BASE" HEAD --markdown > "$RUNNER_TEMP/diff.md" || status=$?
          cat "$RUNNER_TEMP/diff.md" >> "$GITHUB_STEP_SUMMARY"
          [ "${status:-0}" -le 1 ]

      # A pull request from a fork may not comment. Its diff is in the run's summary.
      - name: Post the diff
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/diff.md" --edit-last --create-if-none
