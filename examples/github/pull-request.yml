# Measures a pull request's serving.yaml against main's last good night, which nightly.yml stores.
# The verdict is one comment, which each push updates. See docs/gate.md.
name: performance
on:
  pull_request:
    branches: [main]
permissions: {}
concurrency:
  group: performance-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  gate:
    # A fork gets no secrets and cannot comment. Never use pull_request_target for it, since a scenario can run programs.
    # A fork can also edit this line, so require approval for its workflows in the repository's settings.
    if: github.event.pull_request.head.repo.full_name == github.repository
    # The machine that runs the nightly.
    runs-on: self-hosted
    timeout-minutes: 120
    permissions:
      contents: read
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
          BENCH_COMMIT: ${{ github.event.pull_request.head.sha }} # the checkout is its merge with main
        run: |
          bench gate --baseline latest:branch=main --candidate serving.yaml --no-baseline pass \
            --out gate/runs --markdown gate/verdict.md --junit gate/junit.xml
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: performance
          path: gate/
          overwrite: true

  # A job of its own, so that the pull request's programs never run beside a token that can write.
  comment:
    needs: gate
    if: ${{ !cancelled() && needs.gate.result != 'skipped' }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v6
        continue-on-error: true # an earlier verdict must go even if there is no new one
        with:
          name: performance
          path: gate/
      - name: Write or update the comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          {
            echo '<!-- servebench -->'
            cat gate/verdict.md || echo 'The performance job ended before its verdict.'
            printf '\nFor %s. [Logs and report](%s)\n' "$COMMIT" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          } > comment.md
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          # gh pr comment --edit-last could overwrite another workflow's comment, since all have one author.
          gh api --paginate "$issues/$NUMBER/comments" \
            --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- servebench -->"))) | .id' > ids
          if read -r id < ids; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@comment.md
          else
            gh api --silent "$issues/$NUMBER/comments" --field body=@comment.md
          fi
