# Measures a pull request's serving.yaml against its base's, in alternating rounds.
# The verdict appears in the job's summary. See docs/gate.md.
name: performance
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    # A machine with the engine installed and no other work.
    runs-on: self-hosted
    timeout-minutes: 120
    steps:
      - name: Check out the baseline
        uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: baseline
      - name: Check out the candidate
        uses: actions/checkout@v5
        with:
          path: candidate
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
        run: |
          rm -rf gate
          bench gate --baseline baseline/serving.yaml --candidate candidate/serving.yaml \
            --out gate/runs --markdown gate/verdict.md --junit gate/junit.xml --benchfmt gate/rounds.txt
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: performance
          path: gate/
