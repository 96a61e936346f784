# Measures a merge request's serving.yaml against its base's, in alternating rounds. See docs/gate.md.
performance:
  # A machine with Go and the engine installed, and no other work.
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
    - git fetch --quiet origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - mkdir baseline && git archive "$CI_MERGE_REQUEST_DIFF_BASE_SHA" | tar -x -C baseline
    - >-
      bench gate --baseline baseline/serving.yaml --candidate serving.yaml
      --out gate/runs --markdown gate/verdict.md --junit gate/junit.xml --benchfmt gate/rounds.txt
  # Inconclusive shows as a warning, and does not block the merge.
  allow_failure:
    exit_codes: [4]
  artifacts:
    when: always
    paths: [gate/]
    reports:
      junit: gate/junit.xml
