package publish

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"

	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	manifestName   = "servebench-manifest.json"
	manifestFormat = 1
	maxFileBytes   = 5 << 40 // the largest object that S3 holds
	maxFiles       = 100_000
)

// manifest lists a model's objects. It is written after them, so it marks the folder as whole.
type manifest struct {
	Format int             `json:"format"`
	Key    string          `json:"key"`
	Files  []transfer.File `json:"files"`
}

var sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// parseManifest trusts nothing, since whoever may write to the bucket may write the manifest.
func parseManifest(content []byte, key string) (manifest, error) {
	var m manifest
	switch {
	case json.Unmarshal(content, &m) != nil || m.Format != manifestFormat:
		return m, errors.New("is not a manifest that this version reads")
	case m.Key != key:
		return m, errors.New("is another model's")
	case len(m.Files) == 0 || len(m.Files) > maxFiles:
		return m, fmt.Errorf("lists %d files", len(m.Files))
	}
	names := make([]string, len(m.Files))
	for i, file := range m.Files {
		if file.Size < 0 || file.Size > maxFileBytes || !sha256Pattern.MatchString(file.SHA256) {
			return m, fmt.Errorf("has an impossible size or hash for %.100q", file.Path)
		}
		names[i] = file.Path
	}
	return m, checkNames(names)
}

// checkNames refuses names that cannot all be files inside one folder.
func checkNames(names []string) error {
	taken := map[string]bool{}
	for _, name := range names {
		if !transfer.SafePath(name) {
			return fmt.Errorf("names %.100q, which is not a file inside the folder", name)
		}
		if taken[name] {
			return fmt.Errorf("names %q twice", name)
		}
		taken[name] = true
	}
	for _, name := range names {
		for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
			if taken[parent] {
				return fmt.Errorf("names %q as both a file and a folder", parent)
			}
		}
	}
	return nil
}
