# Measures serving.yaml against the committed baseline.json, which docs/gate.md says how to make.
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
      - uses: actions/checkout@v5
      - name: Check out servebench
        uses: actions/checkout@v5
        with:
          repository: ${{ vars.SERVEBENCH_REPOSITORY }} # OWNER/NAME of your copy
          ref: ${{ vars.SERVEBENCH_REF }} # pin it, so that the harness stays the same
          token: ${{ secrets.SERVEBENCH_TOKEN || github.token }} # a private copy needs its own
          path: servebench
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: servebench/go.mod
          cache-dependency-path: servebench/go.sum
      - name: Install bench
        run: go install -C servebench ./cmd/bench
      - name: Compare
        env:
          HF_TOKEN: ${{ secrets.HF_TOKEN }} # for a gated or private model
          BENCH_FINGERPRINT_KEY: ${{ secrets.BENCH_FINGERPRINT_KEY }} # to compare hidden values with another machine's
        run: |
          bench gate --baseline baseline.json --candidate serving.yaml \
            --out gate/runs --markdown gate/verdict.md --junit gate/junit.xml --benchmark-json gate/figures
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: performance
          path: gate/
