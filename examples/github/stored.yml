# Measures serving.yaml against the committed baseline.json, which docs/ci.md says how to make.
# The verdict appears in the job's summary.
name: performance
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    # The machine that measured the baseline, with no other work.
    runs-on: self-hosted
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - name: Check out servebench
        uses: actions/checkout@v4
        with:
          repository: ${{ vars.SERVEBENCH_REPOSITORY }} # OWNER/NAME of your copy
          ref: ${{ vars.SERVEBENCH_REF }} # pin it, so that the harness stays the same
          path: servebench
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: servebench/go.mod
          cache-dependency-path: servebench/go.sum
      - name: Install bench
        run: go install -C servebench ./cmd/bench
      - name: Compare
        run: |
          bench gate --baseline baseline.json --candidate serving.yaml \
            --out gate/runs --markdown gate/verdict.md --junit gate/junit.xml --benchmark-json gate/figures
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: performance
          path: gate/
