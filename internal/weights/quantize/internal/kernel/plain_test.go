package kernel

// encodePlain is the definition, a value at a time.
func encodePlain(f Float, c Code, output, data []byte, scale float32) {
	limits := ranges[c]
	for i := range len(data) / f.Size() {
		// The quotient is rounded to the source's type first; leaving that out changes up to 8% of the weights.
		quotient := f.widen(f.narrow(f.At(data, i) / scale))
		if !(quotient <= limits.highest) {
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
