package machine

import (
	"bufio"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

func hardware() (cpu string, memoryBytes int64) {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil {
		memoryBytes = int64(info.Totalram) * int64(info.Unit)
	}
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return "", memoryBytes
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if key, value, _ := strings.Cut(lines.Text(), ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value), memoryBytes
		}
	}
	return "", memoryBytes
}
