// Package program finds the build of bench that another machine can run.
package program

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Linux returns the given file, or else this very program, or else the build beside it. An empty arch takes any.
// An embedded bench is only a part of its program, which cannot stand in for it.
func Linux(given, arch string, embedded bool) (path, itsArch string, err error) {
	paths := []string{given}
	if given == "" {
		if embedded {
			return "", "", errors.New("this program is not the bench command")
		}
		own, err := os.Executable()
		if err != nil {
			return "", "", err
		}
		paths = []string{own, filepath.Join(filepath.Dir(own), "bench-linux-amd64"), filepath.Join(filepath.Dir(own), "bench-linux-arm64")}
	}
	for _, path := range paths {
		if itsArch = archOf(path); itsArch != "" && (arch == "" || arch == itsArch) {
			return path, itsArch, nil
		}
	}
	return "", "", fmt.Errorf("%s is no build for %s", paths[0], strings.TrimSuffix("Linux on "+arch, " on "))
}

func archOf(path string) string {
	file, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	return map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[file.Machine]
}
