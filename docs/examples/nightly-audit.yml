# Copy this to .github/workflows/. Set the repository variables LANCE_CONFORMANCE_REPO to the suite's git URL, LAKE to
# the URI of your tables, AWS_REGION to their region, and AUDIT_ROLE to an AWS role that may only list and get them, and whose
# sessions may last six hours. Then commit a baseline:
#   lance-conformance audit "$LAKE" --reader lancedb --baseline audit-baseline.json --update-baseline
name: Lance index audit

on:
  schedule:
    - cron: "30 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

jobs:
  audit:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install your pinned requirements, and the suite
        env:
          REPO: ${{ vars.LANCE_CONFORMANCE_REPO }}
        run: pip install -r requirements.txt "git+$REPO"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AUDIT_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
          role-duration-seconds: 21600
      # `--reader lancedb` is the release that your requirements pin. Write pylance if you use that.
      - name: Check every index
        env:
          LAKE: ${{ vars.LAKE }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: >-
          lance-conformance audit "$LAKE" --reader lancedb --shard "$SHARD"
          --baseline audit-baseline.json --json findings.json --html audit.html --junit junit.xml
          --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: audit-${{ matrix.shard }}
          path: |
            audit.html
            findings.json
            junit.xml
