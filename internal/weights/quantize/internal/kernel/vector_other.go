//go:build !(amd64 || arm64) || purego

package kernel

const hasVector = false

func largestVector(Float, []byte) (largest uint32, bytesDone int) { return 0, 0 }

func encodeVector(Float, Code, []byte, []byte, float32) (valuesDone int) { return 0 }
