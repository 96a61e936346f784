// Package machine describes the computer that this process runs on.
package machine

import (
	"runtime"

	"github.com/servebench/servebench/results"
)

// Describe leaves empty what the system does not tell.
func Describe() results.Machine {
	cpu, memory := hardware()
	return results.Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, Cores: runtime.NumCPU(), CPU: cpu, MemoryBytes: memory}
}
