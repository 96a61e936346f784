package kernel

import (
	"bytes"
	"encoding/binary"
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var scales = flag.Int("scales", 56, "how many random scales every value is tried at")

type encoder func(f Float, c Code, output, data []byte, scale float32)

// kernels must all give the bytes of encodePlain.
func kernels() map[string]encoder {
	if !hasVector {
		return map[string]encoder{"portable": Encode}
	}
	return map[string]encoder{"portable": encodePortable, "vector": Encode}
}

// everyValue holds all values of a 16-bit type. For f32 it holds each bf16, many of which are ties, and then one just above it.
func everyValue(f Float, random *rand.Rand) (data []byte) {
	for bits := range uint32(1 << 16) {
		if f != F32 {
			data = binary.LittleEndian.AppendUint16(data, uint16(bits))
			continue
		}
		data = binary.LittleEndian.AppendUint32(data, bits<<16)
		data = binary.LittleEndian.AppendUint32(data, bits<<16|random.Uint32()>>16)
	}
	return data
}

func checkKernels(t *testing.T, f Float, c Code, data []byte, scale float32) {
	t.Helper()
	// The bytes after the output must stay as they are.
	untouched := bytes.Repeat([]byte{0xa5}, c.Size(len(data)/f.Size())+32)
	want := bytes.Clone(untouched)
	encodePlain(f, c, want, data, scale)
	for name, encode := range kernels() {
		got := bytes.Clone(untouched)
		encode(f, c, got, data, scale)
		if !bytes.Equal(got, want) {
			t.Fatalf("%s differs on %d bytes of type %d, code %d, scale %g", name, len(data), f, c, scale)
		}
	}
}

func TestKernelsFollowTheDefinitionOnEveryValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, f := range []Float{BF16, F16, F32} {
		highest := [...]uint32{BF16: 0x7f7f, F16: 0x7bff, F32: 0x7f7fffff}[f]
		data := everyValue(f, random)
		largest := []float32{0, 1, 448, 7.5, 127.5, f.widen(1), f.widen(300), f.widen(highest)}
		for range *scales {
			largest = append(largest, f.widen(random.Uint32N(highest)))
		}
		for _, c := range []Code{FP8, Int8, Int4} {
			for _, magnitude := range largest {
				checkKernels(t, f, c, data, Scale(f, c, magnitude))
			}
		}
	}
}

func TestKernelsFollowTheDefinitionAtEveryLengthAndAlignment(t *testing.T) {
	for _, f := range []Float{BF16, F16, F32} {
		for length := range 300 {
			data := normalWeights(f, length+length%8)[length%8*f.Size():]
			for _, c := range []Code{FP8, Int8, Int4} {
				if c != Int4 || length%2 == 0 {
					checkKernels(t, f, c, data, Scale(f, c, 0.04))
				}
			}
		}
	}
}

func normalWeights(f Float, count int) []byte {
	random := rand.New(rand.NewPCG(3, 4))
	data := make([]byte, count*f.Size())
	for i := range count {
		f.Put(data, i, float32(0.02*random.NormFloat64()))
	}
	return data
}

func TestEveryLengthAndPlaceOfTheLargest(t *testing.T) {
	for _, f := range []Float{BF16, F16, F32} {
		for length := 1; length < 80; length++ {
			for place := range length {
				data := make([]byte, length*f.Size())
				for i := range length {
					f.Put(data, i, 1)
				}
				f.Put(data, place, -3)
				output := make([]byte, length)
				if Encode(f, Int8, output, data, 1); Largest(f, data) != 3 || int8(output[place]) != -3 || bytes.Count(output, []byte{1}) != length-1 {
					t.Fatalf("type %d, %d of %d: %v, %v", f, place, length, Largest(f, data), output)
				}
				for _, bad := range []float64{math.NaN(), math.Inf(-1)} {
					if f.Put(data, place, float32(bad)); Finite(Largest(f, data)) {
						t.Fatalf("type %d hides %v at %d of %d", f, bad, place, length)
					}
				}
			}
		}
	}
}

func TestFP8IsTheNearestCodeWithTiesToEven(t *testing.T) {
	// The definition of e4m3fn, with a bias of 7.
	value := func(code int) float64 {
		if code < 8 {
			return float64(code) / 8 * 0x1p-6
		}
		return (1 + float64(code%8)/8) * math.Pow(2, float64(code/8-7))
	}
	for code := range 0x7e {
		middle := float32((value(code) + value(code+1)) / 2)
		below, above := math.Nextafter32(middle, 0), math.Nextafter32(middle, 500)
		if int(toFP8(below)) != code || int(toFP8(middle)) != code+code%2 || int(toFP8(-above)) != 0x80|(code+1) {
			t.Errorf("between codes %d and %d", code, code+1)
		}
		if got := Decode(FP8, []byte{0x80 | byte(code)}, 0); float64(got) != -value(code) {
			t.Errorf("code %d is %v", code, got)
		}
	}
}

// BenchmarkEncode gives each kernel's speed in source bytes, and as a multiple of the plain loop's.
func BenchmarkEncode(b *testing.B) {
	const count = 1 << 16
	output := make([]byte, count)
	encoders := kernels()
	encoders["plain"] = encodePlain
	for f, source := range []string{BF16: "bf16", F16: "f16", F32: "f32"} {
		data := normalWeights(Float(f), count)
		for c, code := range []string{FP8: "fp8", Int8: "int8", Int4: "int4"} {
			scale := Scale(Float(f), Code(c), Largest(Float(f), data))
			var plain float64
			for _, name := range slices.Sorted(maps.Keys(encoders)) {
				b.Run(source+"/"+code+"/"+name, func(b *testing.B) {
					b.SetBytes(int64(len(data)))
					for b.Loop() {
						encoders[name](Float(f), Code(c), output, data, scale)
					}
					seconds := b.Elapsed().Seconds() / float64(b.N)
					if name == "plain" {
						plain = seconds
					} else if plain > 0 {
						b.ReportMetric(plain/seconds, "x-plain")
					}
				})
			}
		}
	}
}
