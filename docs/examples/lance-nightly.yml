# Copy this to .github/workflows/. Set the repository variables LANCE_CONFORMANCE_REPO to the suite's git URL, and
# NIGHTLY_INDEX to the package index that has the nightly wheels. Then commit a baseline of each command below, by
# running it once with --update-baseline.
name: Index conformance of the nightly wheel

on:
  schedule:
    - cron: "30 4 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  grade:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the last release, the nightly wheel and the suite
        env:
          REPO: ${{ vars.LANCE_CONFORMANCE_REPO }}
          INDEX: ${{ vars.NIGHTLY_INDEX }}
        run: |
          python -m venv released && released/bin/pip install pylance numpy
          pip install pylance numpy "git+$REPO"
          pip install --pre --upgrade --no-deps --index-url "$INDEX" pylance
      - name: Hold it to the baseline
        run: lance-conformance --adapter pylance --baseline lance-baseline.json --markdown "$GITHUB_STEP_SUMMARY"
      - name: Read the release's tables, and let the release read its tables
        if: ${{ !cancelled() }}
        run: |
          released=pylance:released/bin/python
          lance-conformance interop --writer "$released" --reader pylance --baseline upgrade-baseline.json
          lance-conformance interop --writer pylance --reader "$released" --baseline rollback-baseline.json
