package quantize

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/host/process"
)

var (
	// commandPart also finds a path in --config=PATH, and in a line for a shell.
	commandPart = regexp.MustCompile(`[^\s='";&|()<,]+`)
	redirection = regexp.MustCompile(`>+\s*\S+`)
)

// DigestCommand identifies the files that an outside quantizer runs or reads, as far as its command shows them: its
// program, each file that it names, a Python module after -m, and the Python files that those could import from beside them.
func DigestCommand(command []string, dir string) string {
	if len(command) == 0 {
		return ""
	}
	digest := sha256.New()
	program, _ := process.Find(command[0], dir, "")
	for _, path := range append(namedFiles(command, dir), program) {
		// Programs and calibration sets are too large to read on every run.
		const largestRead = 4 << 20
		if stat, err := os.Stat(path); err != nil || !stat.Mode().IsRegular() {
			continue
		} else if stat.Size() > largestRead {
			fmt.Fprintln(digest, path, stat.Size(), stat.ModTime().UnixNano())
		} else {
			content, _ := os.ReadFile(path) // the command will say what it cannot read
			fmt.Fprintln(digest, path, sha256.Sum256(content))
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

func namedFiles(command []string, dir string) (paths []string) {
	names := commandPart.FindAllString(redirection.ReplaceAllString(strings.Join(command, " "), ""), -1)
	for i, name := range names {
		if module := strings.ReplaceAll(name, ".", "/"); i > 0 && names[i-1] == "-m" {
			names = append(names, module+".py", module+"/__main__.py")
		}
	}
	// A whole word may be a path with spaces.
	for _, name := range append(names, command...) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		name, _ = filepath.Abs(name)
		if _, err := os.Stat(name); err == nil && filepath.Ext(name) == ".py" {
			paths = append(paths, pythonFiles(filepath.Dir(name))...)
		} else if filepath.Ext(name) != ".log" {
			paths = append(paths, name)
		}
	}
	return paths
}

// pythonFiles lists those of a folder and of the packages in it.
func pythonFiles(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if filepath.Ext(path) == ".py" {
			paths = append(paths, path)
		} else if _, err := os.Stat(filepath.Join(path, "__init__.py")); err == nil && entry.IsDir() {
			paths = append(paths, pythonFiles(path)...)
		}
	}
	return paths
}
