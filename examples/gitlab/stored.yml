# Measures serving.yaml against the committed baseline.json, which docs/gate.md says how to make.
performance:
  # The machine that measured the baseline, with Go and no other work.
  tags: [benchmark]
  resource_group: benchmark
  timeout: 2h
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # Set SERVEBENCH_URL to your copy of servebench, and pin SERVEBENCH_REF to a commit.
  before_script:
    - git clone --quiet "$SERVEBENCH_URL" .servebench
    - git -C .servebench checkout --quiet "$SERVEBENCH_REF"
    - go build -C .servebench -o bin/bench ./cmd/bench
    - export PATH="$PWD/.servebench/bin:$PATH"
  script:
    - >-
      bench gate --baseline baseline.json --candidate serving.yaml
      --out gate/runs --markdown gate/verdict.md --junit gate/junit.xml
  # Inconclusive shows as a warning, and does not block the merge.
  allow_failure:
    exit_codes: [4]
  artifacts:
    when: always
    paths: [gate/]
    reports:
      junit: gate/junit.xml
