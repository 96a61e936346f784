package kernel

import (
	"encoding/binary"
	"math"
	"sync"
)

// largestPortable compares bit patterns, which without their signs sort as the magnitudes do, NaN last.
//
//go:norace
func largestPortable(f Float, data []byte) (largest uint32) {
	if f == F32 {
		for ; len(data) >= 4; data = data[4:] {
			largest = max(largest, binary.LittleEndian.Uint32(data)&0x7fffffff)
		}
		return largest
	}
	for ; len(data) >= 2; data = data[2:] {
		largest = max(largest, uint32(binary.LittleEndian.Uint16(data))&0x7fff)
	}
	return largest
}

func encodePortable(f Float, c Code, output, data []byte, scale float32) {
	count := len(data) / f.Size()
	if count == 0 {
		return
	}
	codes := codeTables[c]()
	if c != Int4 {
		codes.lookUp(f, output[:count], data, scale)
		return
	}
	var buffer [128]byte
	for done := 0; done < count; done += len(buffer) {
		nibbles := buffer[:min(len(buffer), count-done)]
		codes.lookUp(f, nibbles, data[done*f.Size():], scale)
		packNibbles(output[done/2:], nibbles)
	}
}

//go:norace
func packNibbles(output, nibbles []byte) {
	done := 0
	for ; done+8 <= len(nibbles); done += 8 {
		eight := binary.LittleEndian.Uint64(nibbles[done : done+8])
		eight = (eight | eight>>4) & 0x00ff00ff00ff00ff
		eight = (eight | eight>>8) & 0x0000ffff0000ffff
		binary.LittleEndian.PutUint32(output[done/2:], uint32(eight|eight>>16))
	}
	for ; done < len(nibbles); done += 2 {
		output[done/2] = nibbles[done] | nibbles[done+1]<<4
	}
}

// A codeTable holds the code of each f32 that has no more bits of mantissa than an f16.
type codeTable [1 << (32 - droppedBits)]byte

const droppedBits = 13

// codeTables are made when first needed, which with a vector kernel is seldom.
var codeTables = [...]func() *codeTable{FP8: lazyTable(FP8), Int8: lazyTable(Int8), Int4: lazyTable(Int4)}

func lazyTable(c Code) func() *codeTable {
	return sync.OnceValue(func() *codeTable {
		table := new(codeTable)
		for i := range table {
			table[i] = c.nearest(math.Float32frombits(uint32(i) << droppedBits))
		}
		return table
	})
}

// lookUp first rounds each quotient to the source's type; leaving that out changes up to 8% of the weights.
// Adding half a step is enough, since the quotient of two values of a 16-bit type is never a tie.
// A quotient beyond f16's exponents has the same code whether it is rounded or not.
//
//go:norace
func (t *codeTable) lookUp(f Float, output, data []byte, scale float32) {
	switch f {
	case BF16:
		code := func(value uint32) byte {
			quotient := math.Float32bits(math.Float32frombits(value) / scale)
			return t[(quotient+0x8000)>>16<<(16-droppedBits)]
		}
		for ; len(output) > 4 && len(data) > 8; output, data = output[4:], data[8:] {
			first, second := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])
			output[0] = code(first << 16)
			output[1] = code(first &^ 0xffff)
			output[2] = code(second << 16)
			output[3] = code(second &^ 0xffff)
		}
		for i := range output {
			output[i] = code(uint32(binary.LittleEndian.Uint16(data[2*i:])) << 16)
		}
	case F16:
		values := everyF16()
		for i := range output {
			quotient := math.Float32bits(values[binary.LittleEndian.Uint16(data[2*i:2*i+2])] / scale)
			output[i] = t[(quotient+0x1000)>>droppedBits]
		}
	default:
		// Any dropped bit sets the last one that is kept, so that what is near a tie does not become one.
		code := func(value []byte) byte {
			quotient := math.Float32bits(math.Float32frombits(binary.LittleEndian.Uint32(value)) / scale)
			return t[(quotient|(quotient&0x1fff+0x1fff))>>droppedBits]
		}
		for ; len(output) > 4 && len(data) > 16; output, data = output[4:], data[16:] {
			output[0] = code(data)
			output[1] = code(data[4:])
			output[2] = code(data[8:])
			output[3] = code(data[12:])
		}
		for i := range output {
			output[i] = code(data[4*i:])
		}
	}
}

var everyF16 = sync.OnceValue(func() *[1 << 16]float32 {
	values := new([1 << 16]float32)
	for i := range values {
		values[i] = F16.widen(uint32(i))
	}
	return values
})

// nearest returns the code of a quotient.
func (c Code) nearest(quotient float32) byte {
	if limits := ranges[c]; quotient < limits.lowest {
		quotient = limits.lowest
	} else if !(quotient <= limits.highest) {
		quotient = limits.highest
	}
	switch c {
	case FP8:
		return toFP8(quotient)
	case Int8:
		return byte(roundToEven(quotient))
	default:
		return byte(roundToEven(quotient) + 8)
	}
}

func roundToEven(value float32) int32 { return int32(math.RoundToEven(float64(value))) }

// toFP8 rounds a value within ±448. Below 2^-6 the codes are the multiples of 2^-9.
func toFP8(value float32) byte {
	bits := math.Float32bits(value)
	sign, magnitude := byte(bits>>24)&0x80, bits&^(1<<31)
	if small := math.Float32frombits(magnitude); small < 0x1p-6 {
		return sign | byte(roundToEven(small*512))
	}
	return sign | byte((magnitude+0x7ffff+magnitude>>20&1)>>20-fp8Rebias)
}
