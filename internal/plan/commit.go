package plan

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

// gitPatience bounds the wait for a checkout on a slow disk; git usually answers in milliseconds.
const gitPatience = time.Second

// describeCheckout names the user's commit under test and its branch, as far as anything tells. scenarioDir is empty for a shipped scenario.
func describeCheckout(env *results.Environment, scenarioDir string) {
	env.Commit = firstSet("BENCH_COMMIT", "GITHUB_SHA", "CI_COMMIT_SHA")
	env.Branch = firstSet("BENCH_BRANCH", "GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH")
	env.PullRequest = firstSet("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME") != "" && firstSet("BENCH_BRANCH") == ""
	// These two also name a tag.
	if firstSet("GITHUB_REF_TYPE") != "tag" && firstSet("CI_COMMIT_TAG") == "" {
		env.Branch = cmp.Or(env.Branch, firstSet("GITHUB_REF_NAME", "CI_COMMIT_REF_NAME"))
	}
	if branch, found := strings.CutPrefix(firstSet("GITHUB_REF"), "refs/heads/"); found {
		env.Branch = cmp.Or(env.Branch, branch)
	}
	if env.Commit != "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitPatience)
	defer cancel()
	for _, dir := range []string{scenarioDir, "."} {
		git := exec.CommandContext(ctx, "git", "-C", dir, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
		if git.WaitDelay = gitPatience; dir == "" {
			continue
		}
		if out, err := git.Output(); err == nil {
			commit, ref, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
			if branch, found := strings.CutPrefix(ref, "refs/heads/"); found {
				env.Branch = cmp.Or(env.Branch, branch)
			}
			env.Commit = commit
			return
		}
	}
}

func firstSet(variables ...string) (value string) {
	for _, name := range variables {
		value = cmp.Or(value, strings.TrimSpace(os.Getenv(name)))
	}
	return value
}
