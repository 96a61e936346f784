package plan

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/results"
)

func TestCommitAndBranch(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git: apt-get install git")
	}
	forget := func() {
		for _, pair := range os.Environ() {
			if name, _, _ := strings.Cut(pair, "="); regexp.MustCompile(`^(BENCH|GITHUB|CI)_`).MatchString(name) {
				t.Setenv(name, "")
			}
		}
	}
	forget()
	checkout, elsewhere, head := t.TempDir(), t.TempDir(), strings.Repeat("ab", 20)
	for _, dir := range []string{"objects", "refs"} {
		_ = os.MkdirAll(filepath.Join(checkout, ".git", dir), 0o755)
	}
	if err := os.WriteFile(filepath.Join(checkout, ".git", "HEAD"), []byte(head+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(elsewhere))
	check := func(dir, want string) {
		t.Helper()
		var env results.Environment
		describeCheckout(&env, dir)
		if got := strings.TrimSpace(fmt.Sprint(env.Commit, " ", env.Branch, map[bool]string{true: " proposed"}[env.PullRequest])); got != want {
			t.Errorf("%q gives %q, want %q", dir, got, want)
		}
	}
	t.Chdir(elsewhere)
	check("", "")
	check(checkout, head)
	t.Chdir(checkout)
	check(elsewhere, head)
	t.Setenv("CI_COMMIT_SHA", "from-ci")
	check(checkout, "from-ci")
	for variables, want := range map[string]string{
		"GITHUB_SHA=a GITHUB_REF_NAME=main":                                 "a main",
		"GITHUB_SHA=a GITHUB_REF_NAME=7/merge GITHUB_HEAD_REF=main":         "a main proposed",
		"GITHUB_SHA=a GITHUB_REF_NAME=v1 GITHUB_REF_TYPE=tag":               "a",
		"CI_COMMIT_SHA=a CI_COMMIT_BRANCH=main":                             "a main",
		"CI_COMMIT_SHA=a CI_MERGE_REQUEST_SOURCE_BRANCH_NAME=fix":           "a fix proposed",
		"GITHUB_SHA=a GITHUB_HEAD_REF=fix BENCH_COMMIT=b BENCH_BRANCH=main": "b main",
	} {
		forget()
		testbed.Setenv(t, strings.Fields(variables))
		check(checkout, want)
	}
	forget()
	_ = os.MkdirAll(filepath.Join(checkout, ".git", "refs", "heads"), 0o755)
	_ = os.WriteFile(filepath.Join(checkout, ".git", "refs", "heads", "topic"), []byte(head+"\n"), 0o644)
	_ = os.WriteFile(filepath.Join(checkout, ".git", "HEAD"), []byte("ref: refs/heads/topic\n"), 0o644)
	check(checkout, head+" topic")
}
