# Copy this to .github/workflows/. Set the repository variable LANCE_CONFORMANCE_REPO to the suite's git URL, and
# commit a baseline, with pylance for lancedb if your project does not use LanceDB:
#   lance-conformance --adapter lancedb --baseline lance-baseline.json --update-baseline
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
        with:
          # The merge commit, and the base that it is made on.
          fetch-depth: 2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install your pinned requirements, and the suite
        env:
          REPO: ${{ vars.LANCE_CONFORMANCE_REPO }}
        run: pip install -r requirements.txt numpy "git+$REPO"
      # LanceDB has a Lance of its own, whichever pylance is installed beside it.
      - name: Choose the engine
        run: |
          if pip show --quiet lancedb; then engine=lancedb; else engine=pylance; fi
          echo "ENGINE=$engine" >> "$GITHUB_ENV"
      - name: Hold it to the baseline
        run: >-
          lance-conformance --adapter "$ENGINE" --baseline lance-baseline.json
          --json result.json --junit junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      # If this fails, rebuild your full-text indexes when you deploy the upgrade.
      - name: After an upgrade, search the full-text indexes that the old release built
        if: ${{ !cancelled() }}
        run: |
          release='.implementation | .name + "@" + .version'
          old=$(git show HEAD^:lance-baseline.json | jq --raw-output "$release")
          if [ -n "$old" ] && [ "$old" != "$(jq --raw-output "$release" result.json)" ]; then
            lance-conformance interop --writer "$old" --reader "$ENGINE" analyzer/ --markdown "$GITHUB_STEP_SUMMARY"
          fi
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: lance-conformance
          path: |
            result.json
            junit.xml
