# Measures serving.yaml on main every night, against the last good night and against the history. See docs/gate.md.
#
# To accept a slower level, run `bench tag RUN_ID gate=pass`, and set the variable HISTORY_SINCE to that run's date.
# To find the commit behind a step, take its range and the last good run's id from the history, and on the runner:
#   git bisect start FIRST_BAD LAST_GOOD
#   git bisect run sh -c 'bench gate --baseline RUN_ID --candidate serving.yaml; case $? in 0) exit 0;; 1) exit 1;; 3|4) exit 125;; *) exit 255;; esac'
# That skips a commit that is not measured or inconclusive, and stops at any other error. Without the case, git calls them all bad.
name: nightly performance
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
concurrency: nightly-performance
jobs:
  gate:
    # A machine with the engine installed and no other work.
    runs-on: self-hosted
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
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
      - name: Compare with the last good night
        env:
          BENCH_STORE: ${{ vars.BENCH_STORE }} # s3://BUCKET/PREFIX, or a folder outside the checkout
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          BENCH_FINGERPRINT_KEY: ${{ secrets.BENCH_FINGERPRINT_KEY }} # to compare hidden values between jobs
          HF_TOKEN: ${{ secrets.HF_TOKEN }} # for a gated or private model
        # The first night only stores its run. What one night cannot decide is left to the history.
        run: |
          bench gate --baseline latest:branch=main --candidate serving.yaml --no-baseline pass --inconclusive pass \
            --out gate/runs --markdown gate/verdict.md --junit gate/junit.xml --benchmark-json gate/figures
      - name: Look for steps and creep
        if: ${{ !cancelled() }}
        env:
          BENCH_STORE: ${{ vars.BENCH_STORE }} # s3://BUCKET/PREFIX, or a folder outside the checkout
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          HISTORY_SINCE: ${{ vars.HISTORY_SINCE }}
        run: |
          bench history --tag branch=main --last 90 --since "$HISTORY_SINCE" --fail-if-worse \
            --out gate/history --markdown gate/history.md --junit gate/history.xml
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: performance
          path: gate/
          overwrite: true
