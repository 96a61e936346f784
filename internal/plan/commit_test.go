package plan

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestCommitOf(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("needs git: apt-get install git")
	}
	for _, name := range []string{"BENCH_COMMIT", "GITHUB_SHA", "CI_COMMIT_SHA"} {
		t.Setenv(name, "")
	}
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
		if got := commitOf(dir); got != want {
			t.Errorf("commitOf(%q) = %q, want %q", dir, got, want)
		}
	}
	t.Chdir(elsewhere)
	check("", "")
	check(checkout, head)
	t.Chdir(checkout)
	check(elsewhere, head)
	t.Setenv("CI_COMMIT_SHA", "from-ci")
	check(checkout, "from-ci")
}
