package hub

import (
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

var (
	repoPattern   = regexp.MustCompile(`^(\w([\w.-]{0,94}\w)?/)?\w([\w.-]{0,94}\w)?$`)
	sha1Pattern   = regexp.MustCompile(`^[0-9a-f]{40}$`)
	sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// typed puts a repo's type before its name, as the API and the cache have it. A dataset's name has it already.
func typed(repo string) string {
	if strings.HasPrefix(repo, datasetPrefix) {
		return repo
	}
	return "models/" + repo
}

// SplitRepo separates "org/name:FILE_OR_QUANT" into the repo and the choice of GGUF file, which may be empty.
func SplitRepo(name string) (repo, choice string) {
	repo, choice, _ = strings.Cut(name, ":")
	return repo, choice
}

// ValidRepo reports whether name has the form "org/name" or "name", with or without ":FILE_OR_QUANT".
func ValidRepo(name string) bool {
	repo, choice, chosen := strings.Cut(name, ":")
	// "--" stands for the slash in the cache's folder names.
	return repoPattern.MatchString(repo) && !strings.Contains(repo, "--") && !strings.Contains(repo, "..") &&
		!strings.HasSuffix(repo, ".git") && (!chosen || transfer.SafePath(choice))
}
