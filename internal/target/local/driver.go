package local

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
)

var torchCUDA = regexp.MustCompile(`(?m)^cuda\b.*= *['"](\d+)\.`)

// CheckDriver refuses an NVIDIA driver, such as "550.54.15", that is older than a local server's CUDA needs.
func CheckDriver(spec engine.Spec, driver string) error {
	major, _, _ := strings.Cut(driver, ".")
	have, err := strconv.Atoi(major)
	if cuda := localCUDA(spec); err == nil && have < engine.LeastDriver(cuda) {
		return failure.Input("%s is built for CUDA %d, which needs NVIDIA driver %d or later, and this machine has %s: "+
			"update the driver, or set deploy.launcher to a build for an older CUDA", spec.Engine, cuda, engine.LeastDriver(cuda), plainText(driver))
	}
	return nil
}

// localCUDA asks the PyTorch beside the engine's program, and otherwise assumes the pinned release. It is zero where nothing is known.
func localCUDA(spec engine.Spec) int {
	kind := engine.Named(spec.Engine)
	if engine.IsContainerLauncher(spec.Launcher) {
		if slices.ContainsFunc(spec.Launcher, func(word string) bool { return strings.TrimPrefix(word, "docker.io/") == kind.Images["nvidia"] }) {
			return kind.CUDA
		}
		return 0
	}
	call, err := commandLineOf(spec, engine.PortPlaceholder)
	if err != nil || kind.CUDA == 0 {
		return 0
	}
	program, _ := call.program(spec)
	target, _ := filepath.EvalSymlinks(program)
	for _, path := range []string{program, target} {
		versions, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "../lib/python3*/*-packages/torch/version.py"))
		if len(versions) == 0 {
			continue
		}
		text, _ := os.ReadFile(versions[0])
		if match := torchCUDA.FindSubmatch(text); match != nil {
			major, _ := strconv.Atoi(string(match[1]))
			return major
		}
		return 0 // a build for CPUs or for ROCm
	}
	return kind.CUDA
}
