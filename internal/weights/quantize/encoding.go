package quantize

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"

	"github.com/servebench/servebench/internal/weights/quantize/internal/kernel"
)

// An encoding is a ggml tensor type.
type encoding struct {
	name                    string
	tensorType, fileType    uint32 // ggml_type and llama_ftype
	blockValues, blockBytes int64
	// encode writes finite values, and reports whether they were all in range.
	encode func(output []byte, values []float32) bool
}

const (
	q8BlockValues = 32
	q8BlockBytes  = 2 + q8BlockValues
	signBit       = 1 << 31
)

var (
	encodingF32  = encoding{name: "f32", blockValues: 1, blockBytes: 4, encode: encodeF32}
	encodingF16  = encoding{name: "f16", tensorType: 1, fileType: 1, blockValues: 1, blockBytes: 2, encode: encodeF16}
	encodingBF16 = encoding{name: "bf16", tensorType: 30, fileType: 32, blockValues: 1, blockBytes: 2, encode: encodeBF16}
	encodingQ8   = encoding{name: "q8_0", tensorType: 8, fileType: 7, blockValues: q8BlockValues, blockBytes: q8BlockBytes, encode: encodeQ8}
)

func (e encoding) size(values int64) int64 { return values / e.blockValues * e.blockBytes }

func encodeF32(output []byte, values []float32) bool {
	for i, v := range values {
		binary.LittleEndian.PutUint32(output[4*i:], math.Float32bits(v))
	}
	return true
}

func encodeBF16(output []byte, values []float32) bool {
	for i, v := range values {
		kernel.BF16.Put(output, i, v)
	}
	return kernel.Finite(kernel.Largest(kernel.BF16, output[:2*len(values)]))
}

//go:norace
func encodeF16(output []byte, values []float32) bool {
	const smallestNormal, roundsToInf = 0x38800000, 0x477ff000 // 2^-14 and 65520
	for i, v := range values {
		bits := math.Float32bits(v)
		var half uint16
		switch magnitude := bits &^ signBit; {
		case magnitude >= roundsToInf:
			return false
		case magnitude < smallestNormal:
			half = float16.Fromfloat32(v).Bits()
		default:
			// Nearly every weight: rebias the exponent and round 13 bits off, ties to even.
			rounded := magnitude - (127-15)<<23 + 0xfff + magnitude>>13&1
			half = uint16(bits&signBit>>16 | rounded>>13)
		}
		binary.LittleEndian.PutUint16(output[2*i:], half)
	}
	return true
}

// encodeQ8 writes each 32 values as an f16 scale and 32 signed bytes. To give ggml's
// bytes, it multiplies by the reciprocal of the unrounded scale, in float32, and
// rounds halves away from zero.
//
//go:norace
func encodeQ8(output []byte, values []float32) bool {
	for ; len(values) > 0; values, output = values[q8BlockValues:], output[q8BlockBytes:] {
		block, out := (*[q8BlockValues]float32)(values), (*[q8BlockBytes]byte)(output)
		var largest uint32 // magnitudes order as their bits do
		for _, v := range block {
			largest = max(largest, math.Float32bits(v)&^signBit)
		}
		scale := math.Float32frombits(largest) / 127
		stored := float16.Fromfloat32(scale)
		if stored.IsInf(0) {
			return false
		}
		binary.LittleEndian.PutUint16(out[:], stored.Bits())
		inverse := 1 / scale
		if inverse > math.MaxFloat32 {
			inverse = 0
		}
		for i, v := range block {
			// Truncating twice the value keeps the bit that decides the rounding.
			scaled := float32(v * inverse)
			out[2+i] = byte(int32(2*scaled) - int32(scaled))
		}
	}
	return true
}
