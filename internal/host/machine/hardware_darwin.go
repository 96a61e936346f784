package machine

import "golang.org/x/sys/unix"

func hardware() (cpu string, memoryBytes int64) {
	cpu, _ = unix.Sysctl("machdep.cpu.brand_string")
	memory, _ := unix.SysctlUint64("hw.memsize")
	return cpu, int64(memory)
}
