// Package machine describes the computer that this process runs on.
package machine

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/servebench/servebench/results"
)

// Describe leaves empty what the system does not tell.
func Describe() results.Machine {
	cpu, memory := hardware()
	return results.Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: runtime.NumCPU(), CPU: cpu, MemoryBytes: memory}
}

// CacheDir is the folder for what can be fetched or made again.
func CacheDir() (string, error) {
	if root := os.Getenv("BENCH_CACHE"); root != "" {
		return filepath.Abs(root)
	}
	user, err := os.UserCacheDir()
	return filepath.Join(user, "servebench"), err
}
