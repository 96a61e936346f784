package kernel

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"
)

// everyValue holds all finite values of a 16-bit type, or as many random ones of f32.
func everyValue(f Float, random *rand.Rand) (data []byte) {
	for bits := range uint32(1 << 16) {
		if f == F32 {
			bits = bits<<16 | random.Uint32()>>16
		}
		if value := f.widen(bits); !Finite(float32(math.Abs(float64(value)))) {
			bits = 0
		}
		data = append(data, binary.LittleEndian.AppendUint32(nil, bits)[:f.Size()]...)
	}
	return data
}

func TestVectorEqualsPortableOnEveryValue(t *testing.T) {
	if !hasVector {
		t.Skip("this processor has no vector kernel")
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, f := range []Float{BF16, F16, F32} {
		data := everyValue(f, random)
		largest := []float32{0, 1, 448, 7.5, 127.5, f.widen(1), f.widen(300), Largest(f, data)}
		for range 56 {
			largest = append(largest, float32(math.Abs(float64(f.At(data, random.IntN(1<<16))))))
		}
		for _, c := range []Code{FP8, Int8, Int4} {
			got, want := make([]byte, c.Size(1<<16)), make([]byte, c.Size(1<<16))
			for _, magnitude := range largest {
				scale := Scale(f, c, magnitude)
				Encode(f, c, got, data, scale)
				if encodePortable(f, c, want, data, scale); !bytes.Equal(got, want) {
					t.Fatalf("type %d, code %d, scale %g", f, c, scale)
				}
			}
		}
	}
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

func BenchmarkEncode(b *testing.B) {
	data, output := make([]byte, 2<<16), make([]byte, 1<<16)
	for i := range output {
		BF16.Put(data, i, float32(rand.NormFloat64()))
	}
	for name, encode := range map[string]func(Float, Code, []byte, []byte, float32){"chosen": Encode, "portable": encodePortable} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				encode(BF16, FP8, output, data, 0.01)
			}
		})
	}
}
