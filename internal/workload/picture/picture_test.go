package picture

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc64"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"testing"
)

func TestEveryImageDecodesAndHasItsOwnPixels(t *testing.T) {
	for _, size := range []image.Point{{64, 64}, {65, 79}, {4096, 64}, {64, 4096}, {333, 241}, {224, 224}, {1024, 768}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			maker, seen := NewMaker(size.X, size.Y), map[uint64]bool{}
			for seed := range uint64(max(3, 1_000_000/(size.X*size.Y))) {
				file, err := base64.StdEncoding.Strict().AppendDecode(nil, bytes.Join(maker.Draw(rand.New(rand.NewPCG(seed, 0))), nil))
				if err != nil {
					t.Fatal(err)
				}
				decoded, err := jpeg.Decode(bytes.NewReader(file))
				if err != nil || decoded.Bounds().Size() != size {
					t.Fatalf("image %d: %v", seed, err)
				}
				pixels := crc64.Checksum(decoded.(*image.YCbCr).Y, crc64.MakeTable(crc64.ISO))
				if seen[pixels] {
					t.Errorf("image %d repeats an earlier one", seed)
				}
				seen[pixels] = true
				// Photographs at the usual qualities take from one to three bits a pixel.
				if bits := float64(8*len(file)) / float64(size.X*size.Y); size.X*size.Y > 1e5 && (bits < 1 || bits > 3) {
					t.Errorf("image %d takes %.2f bits a pixel", seed, bits)
				}
			}
		})
	}
}
