package kernel

import "math"

// fp8Rebias is the difference between the exponent biases of f32 and e4m3, in place beside three bits of mantissa.
const fp8Rebias = (127 - 7) << 3

// largestPortable compares bit patterns, which without their signs sort as the magnitudes do, NaN last.
func largestPortable(f Float, data []byte) (largest uint32) {
	mask := uint32(1)<<(8*f.Size()-1) - 1
	for i := range len(data) / f.Size() {
		largest = max(largest, f.bitsAt(data, i)&mask)
	}
	return largest
}

func encodePortable(f Float, c Code, output, data []byte, scale float32) {
	limits := ranges[c]
	for i := range len(data) / f.Size() {
		// The quotient is rounded to the source's type first; leaving that out changes up to 8% of the weights.
		quotient := f.widen(f.narrow(f.At(data, i) / scale))
		if quotient > limits.highest {
			quotient = limits.highest
		} else if quotient < limits.lowest {
			quotient = limits.lowest
		}
		switch {
		case c == FP8:
			output[i] = toFP8(quotient)
		case c == Int8:
			output[i] = byte(roundToEven(quotient))
		case i%2 == 0:
			output[i/2] = byte(roundToEven(quotient) + 8)
		default:
			output[i/2] |= byte(roundToEven(quotient)+8) << 4
		}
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
