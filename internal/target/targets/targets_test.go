package targets

import (
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/target/kind"
)

func TestEveryKindHasAConstructor(t *testing.T) {
	if made, known := slices.Sorted(maps.Keys(constructors)), slices.Sorted(slices.Values(kind.Names())); !slices.Equal(made, known) {
		t.Errorf("constructors for %q, and kinds %q", made, known)
	}
}

func TestNothingElseAsksWhichTargetItHas(t *testing.T) {
	asks := regexp.MustCompile(`.*((Target|Target\.Name) [!=]= ("\w|kind\.)|switch [\w.]*\.Target\b).*`)
	project := os.DirFS("../../..")
	err := fs.WalkDir(project, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "internal/target/") {
			return err
		}
		source, err := fs.ReadFile(project, path)
		for _, line := range asks.FindAll(source, -1) {
			t.Errorf("%s: %s", path, line)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
