//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// Every processor with AVX2 also has F16C, which the package cpu does not report.
var hasVector = cpu.X86.HasAVX2

const (
	vectorBytes  = 32
	vectorValues = 32
)

//go:noescape
func largestAVX2(data *byte, bytes int, wide bool) uint32

//go:noescape
func encodeAVX2(output, data *byte, values int, f Float, c Code, scale, lowest, highest float32)

func largestVector(f Float, data []byte) (largest uint32, bytesDone int) {
	if bytesDone = len(data) &^ (vectorBytes - 1); !hasVector || bytesDone == 0 {
		return 0, 0
	}
	return largestAVX2(&data[0], bytesDone, f == F32), bytesDone
}

func encodeVector(f Float, c Code, output, data []byte, scale float32) (valuesDone int) {
	if valuesDone = len(data) / f.Size() &^ (vectorValues - 1); !hasVector || valuesDone == 0 {
		return 0
	}
	encodeAVX2(&output[0], &data[0], valuesDone, f, c, scale, ranges[c].lowest, ranges[c].highest)
	return valuesDone
}
