package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
)

// toolsFolder is where `make llama` installs, under the current folder.
const toolsFolder = ".tools/bin"

// Find returns an absolute path. A name with a slash is relative to dir.
func Find(name, dir, install string) (string, error) {
	if !strings.Contains(name, "/") {
		for _, candidate := range []string{name, toolsFolder + "/" + name} {
			if path, err := exec.LookPath(candidate); err == nil {
				return filepath.Abs(path)
			}
		}
		return "", fmt.Errorf("%q is not on PATH or in %s: %s", name, toolsFolder, install)
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	path, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	switch _, err := exec.LookPath(path); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the program %q does not exist: give its path relative to the scenario file", path)
	case err != nil:
		return "", fmt.Errorf("%q is not an executable file: name a program, or run chmod +x on it", path)
	}
	return path, nil
}
