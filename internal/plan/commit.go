package plan

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"
)

// gitPatience bounds the wait for a checkout on a slow disk; git usually answers in milliseconds.
const gitPatience = time.Second

// commitOf names the user's commit under test, or "" if nothing does. scenarioDir is empty for a shipped scenario.
func commitOf(scenarioDir string) string {
	for _, name := range []string{"BENCH_COMMIT", "GITHUB_SHA", "CI_COMMIT_SHA"} {
		if commit := strings.TrimSpace(os.Getenv(name)); commit != "" {
			return commit
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), gitPatience)
	defer cancel()
	for _, dir := range []string{scenarioDir, "."} {
		if dir == "" {
			continue
		}
		git := exec.CommandContext(ctx, "git", "-C", dir, "rev-parse", "--verify", "--quiet", "HEAD")
		git.WaitDelay = gitPatience
		if out, err := git.Output(); err == nil {
			return strings.TrimSpace(string(out))
		}
	}
	return ""
}
