// Package kernel owns the arithmetic of data-free quantization, bit for bit as
// llm-compressor does it: a portable version, and AVX2 and NEON ones that must equal it.
package kernel

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"
)

// Float is the type of a source's weights, and of their scales.
type Float int

// The assembly knows these numbers.
const (
	BF16 Float = iota
	F16
	F32
)

// Size is a value's bytes.
func (f Float) Size() int {
	if f == F32 {
		return 4
	}
	return 2
}

// At widens value i of little-endian data, which is exact.
func (f Float) At(data []byte, i int) float32 { return f.widen(f.bitsAt(data, i)) }

func (f Float) bitsAt(data []byte, i int) uint32 {
	if f == F32 {
		return binary.LittleEndian.Uint32(data[4*i:])
	}
	return uint32(binary.LittleEndian.Uint16(data[2*i:]))
}

func (f Float) widen(bits uint32) float32 {
	switch f {
	case BF16:
		return math.Float32frombits(bits << 16)
	case F16:
		return float16.Frombits(uint16(bits)).Float32()
	default:
		return math.Float32frombits(bits)
	}
}

// narrow rounds to the type, ties to even.
func (f Float) narrow(value float32) uint32 {
	bits := math.Float32bits(value)
	switch f {
	case BF16:
		return (bits + 0x7fff + bits>>16&1) >> 16
	case F16:
		return uint32(float16.Fromfloat32(value).Bits())
	default:
		return bits
	}
}

// Put rounds a value to the type and stores it as value i.
func (f Float) Put(data []byte, i int, value float32) {
	if f == F32 {
		binary.LittleEndian.PutUint32(data[4*i:], f.narrow(value))
	} else {
		binary.LittleEndian.PutUint16(data[2*i:], uint16(f.narrow(value)))
	}
}

// Code is the type of a quantized weight.
type Code int

// The assembly knows these numbers.
const (
	FP8  Code = iota // e4m3fn
	Int8             // two's complement
	Int4             // offset by 8, two to a byte, the first in the low bits
)

// Size is the bytes of that many weights.
func (c Code) Size(weights int) int {
	if c == Int4 {
		return weights / 2
	}
	return weights
}

var ranges = [...]struct{ divisor, lowest, highest float32 }{FP8: {448, -448, 448}, Int8: {127.5, -128, 127}, Int4: {7.5, -8, 7}}

// epsilons stand in for a scale of zero.
var epsilons = [...]float32{BF16: 0x1p-7, F16: 0x1p-10, F32: 0x1p-23}

// Largest returns the largest magnitude among the values; it is not Finite if any is not.
func Largest(f Float, data []byte) float32 {
	bits, done := largestVector(f, data)
	return f.widen(max(bits, largestPortable(f, data[done:])))
}

// Finite is false for NaN and Inf.
func Finite(magnitude float32) bool { return magnitude <= math.MaxFloat32 }

// Scale returns the scale of weights whose largest magnitude is given.
func Scale(f Float, c Code, largest float32) float32 {
	if scale := f.widen(f.narrow(largest / ranges[c].divisor)); scale != 0 {
		return scale
	}
	return epsilons[f]
}

// Encode quantizes values by a scale of their own type, such as Scale returns.
// For Int4 their number must be even. NaN gets the highest code.
func Encode(f Float, c Code, output, data []byte, scale float32) {
	done := encodeVector(f, c, output[:c.Size(len(data)/f.Size())], data, scale)
	encodePortable(f, c, output[c.Size(done):], data[done*f.Size():], scale)
}

// fp8Rebias is the difference between the exponent biases of f32 and e4m3, in place beside three bits of mantissa.
const fp8Rebias = (127 - 7) << 3

// Decode returns quantized weight i, before its scale.
func Decode(c Code, output []byte, i int) float32 {
	switch c {
	case Int8:
		return float32(int8(output[i]))
	case Int4:
		return float32(output[i/2]>>(i%2*4)&15) - 8
	}
	code := uint32(output[i])
	magnitude := float32(code&7) / 512
	if code&0x78 != 0 {
		magnitude = math.Float32frombits((code&0x7f + fp8Rebias) << 20)
	}
	return math.Float32frombits(math.Float32bits(magnitude) | code>>7<<31)
}
