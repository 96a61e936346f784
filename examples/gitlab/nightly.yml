# Measures serving.yaml on main every night, against the last good night and against the history. See docs/gate.md.
# Add a pipeline schedule for main. Set BENCH_STORE to s3://BUCKET/PREFIX, with the AWS keys, or to a folder outside the checkout.
#
# To accept a slower level, run `bench tag RUN_ID gate=pass`, and set the variable HISTORY_SINCE to that run's date.
# To find the commit behind a step, take its range and the last good run's id from the history, and on the runner:
#   git bisect start FIRST_BAD LAST_GOOD
#   git bisect run sh -c 'bench gate --baseline RUN_ID --candidate serving.yaml; case $? in 0) exit 0;; 1) exit 1;; 3|4) exit 125;; *) exit 255;; esac'
# That skips a commit that is not measured or inconclusive, and stops at any other error. Without the case, git calls them all bad.
nightly-performance:
  # A machine with Go and the engine installed, and no other work.
  tags: [benchmark]
  resource_group: benchmark
  timeout: 2h
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == "main"
  # Set SERVEBENCH_URL to your copy of servebench, and pin SERVEBENCH_REF to a commit.
  before_script:
    - git clone --quiet "$SERVEBENCH_URL" .servebench
    - git -C .servebench checkout --quiet "$SERVEBENCH_REF"
    - go build -C .servebench -o bin/bench ./cmd/bench
    - export PATH="$PWD/.servebench/bin:$PATH"
  script:
    # The first night only stores its run. What one night cannot decide is left to the history.
    - >-
      bench gate --baseline latest:branch=main --candidate serving.yaml --no-baseline pass --inconclusive pass
      --out gate/runs --markdown gate/verdict.md --junit gate/junit.xml || gate_status=$?
    - >-
      bench history --tag branch=main --last 90 --since "$HISTORY_SINCE" --fail-if-worse
      --out gate/history --markdown gate/history.md --junit gate/history.xml
    - exit "${gate_status:-0}"
  artifacts:
    when: always
    paths: [gate/]
    reports:
      junit: [gate/junit.xml, gate/history.xml]
