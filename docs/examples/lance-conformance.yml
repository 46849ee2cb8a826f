# Copy this to .github/workflows/. Set the repository variable LANCE_CONFORMANCE_REPO to the suite's git URL, and
# commit a baseline: lance-conformance --adapter pylance --baseline lance-baseline.json --update-baseline
name: Lance conformance

on:
  pull_request:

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
      - name: Install your pinned Lance, and the suite
        env:
          REPO: ${{ vars.LANCE_CONFORMANCE_REPO }}
        run: pip install -r requirements.txt numpy "git+$REPO"
      - name: Hold this Lance to the baseline
        run: >-
          lance-conformance --adapter pylance --baseline lance-baseline.json
          --json result.json --junit junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: lance-conformance
          path: |
            result.json
            junit.xml
