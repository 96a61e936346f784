# Measures a merge request's serving.yaml against main's last good night, which nightly.yml stores in BENCH_STORE.
# The verdict is one comment, which each push updates. See docs/gate.md.
performance:
  # The machine that runs the nightly.
  tags: [benchmark]
  resource_group: benchmark
  timeout: 2h
  interruptible: true
  rules:
    # Not for forks, since a scenario can run programs. A fork can edit this, so read it before you run its pipeline here.
    - if: &own $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == "main" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  # Set SERVEBENCH_URL to your copy of servebench, and pin SERVEBENCH_REF to a commit.
  before_script:
    - git clone --quiet "$SERVEBENCH_URL" .servebench
    - git -C .servebench checkout --quiet "$SERVEBENCH_REF"
    - go build -C .servebench -o bin/bench ./cmd/bench
    - export PATH="$PWD/.servebench/bin:$PATH"
  script:
    # A merged results pipeline checks out a merge, which is in no branch.
    - export BENCH_COMMIT="${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
    - >-
      bench gate --baseline latest:branch=main --candidate serving.yaml
      --out gate/runs --markdown gate/verdict.md --junit gate/junit.xml
  # Inconclusive and no baseline show as warnings, and do not block the merge.
  allow_failure:
    exit_codes: [4, 5]
  artifacts:
    when: always
    paths: [gate/]
    reports:
      junit: gate/junit.xml

# The job's own token cannot write comments. Set the masked variable COMMENT_TOKEN to a project access token
# with the role Reporter and the scope api. Whoever can push a branch can read it.
performance-comment:
  image: alpine:3
  needs: [performance]
  interruptible: true
  rules:
    - if: *own
      when: always
  variables:
    GIT_STRATEGY: none
  before_script:
    - apk add --no-cache curl jq
  script:
    - |
      {
        echo '<!-- servebench -->'
        cat gate/verdict.md || echo 'The performance job ended before its verdict.'
        printf '\nFor %s. [Logs and report](%s)\n' "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}" "$CI_PIPELINE_URL"
      } > comment.md
      api() { echo "PRIVATE-TOKEN: $COMMENT_TOKEN" | curl --fail --silent --show-error --header @- --output reply.json "$@"; }
      notes="$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      api "$CI_API_V4_URL/user"
      me=$(jq .id reply.json)
      for page in $(seq 100); do
        api "$notes?activity_filter=only_comments&sort=asc&per_page=100&page=$page"
        id=$(jq --argjson me "$me" 'first(.[] | select(.author.id == $me and (.body | startswith("<!-- servebench -->"))) | .id)' reply.json)
        if [ -n "$id" ] || [ "$(jq length reply.json)" = 0 ]; then break; fi
      done
      if [ -n "$id" ]; then
        api --request PUT --data-urlencode body@comment.md "$notes/$id"
      else
        api --data-urlencode body@comment.md "$notes"
      fi
