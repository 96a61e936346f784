//go:build (amd64 || arm64) && !purego

package kernel

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// Every arm64 processor has NEON. Every one with AVX2 also has F16C, which the package cpu does not report.
var hasVector = runtime.GOARCH == "arm64" || cpu.X86.HasAVX2

const (
	vectorBytes  = 32
	vectorValues = 32
)

//go:noescape
func largestAssembly(data *byte, bytes int, wide bool) uint32

//go:noescape
func encodeAssembly(output, data *byte, values int, f Float, c Code, scale, lowest, highest float32)

func largestVector(f Float, data []byte) (largest uint32, bytesDone int) {
	if bytesDone = len(data) &^ (vectorBytes - 1); !hasVector || bytesDone == 0 {
		return 0, 0
	}
	return largestAssembly(&data[0], bytesDone, f == F32), bytesDone
}

func encodeVector(f Float, c Code, output, data []byte, scale float32) (valuesDone int) {
	if valuesDone = len(data) / f.Size() &^ (vectorValues - 1); !hasVector || valuesDone == 0 {
		return 0
	}
	encodeAssembly(&output[0], &data[0], valuesDone, f, c, scale, ranges[c].lowest, ranges[c].highest)
	return valuesDone
}
