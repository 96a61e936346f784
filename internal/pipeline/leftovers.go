package pipeline

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
)

// pendingFile is renameio's name for a file that is not whole yet: a dot, the final name and a random number.
var pendingFile = regexp.MustCompile(`^\..+\.(jsonl?|yaml|html|png|svg)\d+$`)

// clearLeftovers removes what a kill or a full disk left half written. The caller holds the run's lock.
// What cannot be removed does no harm, so there is no error.
func clearLeftovers(dir string) {
	for _, folder := range []string{dir, filepath.Join(dir, samplesFolder)} {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if pendingFile.MatchString(entry.Name()) {
				_ = os.Remove(filepath.Join(folder, entry.Name()))
			}
		}
	}
	// The next line would be joined to a cut one, and be lost with it.
	path := filepath.Join(dir, logFile)
	if log, err := os.ReadFile(path); err == nil {
		if whole := bytes.LastIndexByte(log, '\n') + 1; whole < len(log) {
			_ = os.Truncate(path, int64(whole))
		}
	}
}
