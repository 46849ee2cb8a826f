# For Lance's own repository. Copy this to .github/workflows/, set the repository variable LANCE_CONFORMANCE_REPO to the
# suite's git URL, and commit a baseline:
#   lance-conformance --adapter pylance --baseline lance-baseline.json --update-baseline
name: Index conformance

on:
  pull_request:
    paths: ["protos/**", "python/**", "rust/**", "lance-baseline.json"]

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
      - run: sudo apt-get update && sudo apt-get install -y protobuf-compiler libprotobuf-dev
      - name: Build this pull request's wheel, and the suite
        env:
          REPO: ${{ vars.LANCE_CONFORMANCE_REPO }}
        run: pip install ./python numpy "git+$REPO"
      - name: Hold it to the baseline
        run: >-
          lance-conformance --adapter pylance --baseline lance-baseline.json
          --junit junit.xml --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: lance-conformance
          path: junit.xml
