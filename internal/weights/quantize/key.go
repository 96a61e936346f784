package quantize

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// Key names a job's result wherever it is kept, as the mode and a hash of the source, the
// options and the converter's version. With a SourceID it reads no file.
func (j Job) Key() (string, error) {
	var m mode
	var err error
	if j.Mode != modeNone {
		if m, err = findMode(j.Mode); err != nil {
			return "", err
		}
	}
	source := j.SourceID
	if source == "" {
		if source, err = describeSource(j.Source); err != nil {
			return "", failure.Input("cannot read the model: %w", err)
		}
	}
	ignore := slices.Compact(slices.Sorted(slices.Values(j.Ignore)))
	// The same words may name other scripts in another folder.
	// The key is shown, so a hidden word must not be guessable from it.
	command := (&secret.Finder{StandIn: func(text string) string { return secret.Fingerprint(text) }}).Command(j.Command)
	if len(command) > 0 {
		dir, _ := filepath.Abs(j.Dir)
		command = append(command, dir, j.CommandDigest)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %q %q", source, j.Mode, m.version, ignore, command))
	return fmt.Sprintf("%s-%x", j.Mode, sum[:12]), nil
}

// describeSource includes the source's own path: two fine-tunes of one model have
// the same names and sizes, and images and archives often reset their times.
func describeSource(source string) (string, error) {
	source, err := filepath.Abs(source)
	if err != nil {
		return "", err
	}
	if source, err = filepath.EvalSymlinks(source); err != nil {
		return "", err
	}
	names := []string{source}
	entries, _ := os.ReadDir(source) // a file has none
	for _, entry := range entries {
		names = append(names, filepath.Join(source, entry.Name()))
	}
	// Shards and templates may lie in subfolders. What is wrong with them is for the converter to report.
	root, files, _ := checkpoint.ModelFiles(source)
	for _, file := range files {
		names = append(names, filepath.Join(root, file))
	}
	var description strings.Builder
	for _, name := range names {
		// Stat follows links to the files whose size and time matter.
		if stat, err := os.Stat(name); err == nil && stat.Mode().IsRegular() && !strings.HasPrefix(stat.Name(), ".") {
			fmt.Fprintf(&description, "%q %d %d %x\n", name, stat.Size(), stat.ModTime().UnixNano(), sampleDigest(name, stat.Size()))
		}
	}
	return description.String(), nil
}

// sampleDigest hashes blocks from all over a file. It tells weights that were replaced with their size and time
// kept, as cp -p and images do, without reading gigabytes.
func sampleDigest(path string, size int64) []byte {
	const blocks, blockBytes = 64, 4 << 10
	file, err := os.Open(path)
	if err != nil {
		return nil // the converter reports it
	}
	defer file.Close()
	hash := sha256.New()
	for block := range int64(blocks) {
		_, _ = io.Copy(hash, io.NewSectionReader(file, max(size-blockBytes, 0)*block/(blocks-1), blockBytes))
	}
	return hash.Sum(nil)
}
