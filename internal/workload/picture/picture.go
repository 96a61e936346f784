// Package picture makes JPEG images that all differ, in microseconds each. A JPEG's restart intervals are
// coded apart from each other, so a few are encoded once, and each image is another sequence of them.
package picture

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"image"
	"image/jpeg"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// block is the side of JPEG's unit of coding, at the encoder's 4:2:0 subsampling.
	block = 16
	// Each of at least leastIntervals is one of so many strips, which makes 2^96 images or more.
	strips, leastIntervals = 64, 16
	// These give about two bits a pixel, as a photograph has.
	quality, grain = 85, 22
)

// JPEG's markers.
const (
	marker       = 0xff
	startOfFrame = 0xc0
	firstRestart = 0xd0
	endOfImage   = 0xd9
	startOfScan  = 0xda
	setInterval  = 0xdd
)

// Maker holds the parts of images of one size, in base64.
type Maker struct {
	header, end []byte
	strips      [strips][]byte
	restarts    [8][]byte
	intervals   int
}

// NewMaker takes sides of 64 to 65,535 pixels.
func NewMaker(width, height int) *Maker {
	across, down := (width+block-1)/block, (height+block-1)/block
	// An interval is a row of blocks, or one block in an image with few rows.
	blocks := across
	if down < leastIntervals {
		blocks = 1
	}
	m := &Maker{intervals: across * down / blocks, end: inBase64([]byte{marker, marker, endOfImage})}
	for i := range m.restarts {
		m.restarts[i] = inBase64([]byte{marker, marker, firstRestart + byte(i)})
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range m.strips {
		var file bytes.Buffer
		_ = jpeg.Encode(&file, paint(blocks*block, random), &jpeg.Options{Quality: quality}) // its size is allowed
		tables, scanHeader, scan := split(file.Bytes(), width, height)
		m.strips[i] = inBase64(filled(scan, 0))
		tables = binary.BigEndian.AppendUint16(append(tables, marker, setInterval, 0, 4), uint16(blocks))
		m.header = inBase64(append(filled(tables, len(scanHeader)), scanHeader...))
	}
	return m
}

// Draw gives an image's base64, in pieces that all images share.
func (m *Maker) Draw(random *rand.Rand) [][]byte {
	pieces := append(make([][]byte, 0, 1+2*m.intervals), m.header)
	for i := range m.intervals {
		pieces = append(pieces, m.strips[random.IntN(strips)], m.restarts[i%len(m.restarts)])
	}
	pieces[len(pieces)-1] = m.end
	return pieces
}

// paint gives a strip waves of its own, which still differ once a server has shrunk the image, and grain.
func paint(width int, random *rand.Rand) image.Image {
	strip := image.NewRGBA(image.Rect(0, 0, width, block))
	for channel := range 3 {
		phase, pace := 2*math.Pi*random.Float64(), 0.005+0.03*random.Float64()
		for x := range width {
			level := uint8(116 + 100*math.Sin(phase+pace*float64(x)))
			for y := range block {
				strip.Pix[strip.PixOffset(x, y)+channel] = level
			}
		}
	}
	for pixel := range slices.Chunk(strip.Pix, 4) {
		noise := uint8(random.IntN(grain))
		pixel[0], pixel[1], pixel[2], pixel[3] = pixel[0]+noise, pixel[1]+noise, pixel[2]+noise, math.MaxUint8
	}
	return strip
}

// split takes a file of the encoder's apart, and writes another size into its tables.
func split(file []byte, width, height int) (tables, scanHeader, scan []byte) {
	for at := 2; ; {
		next := at + 2 + int(binary.BigEndian.Uint16(file[at+2:]))
		switch file[at+1] {
		case startOfFrame:
			binary.BigEndian.PutUint16(file[at+5:], uint16(height))
			binary.BigEndian.PutUint16(file[at+7:], uint16(width))
		case startOfScan:
			return slices.Clone(file[:at]), file[at:next], file[next : len(file)-2]
		}
		at = next
	}
}

// filled adds the fill bytes that JPEG allows before a marker, until a part and so many more bytes end on a whole group of base64.
func filled(part []byte, more int) []byte {
	for (len(part)+more)%3 != 0 {
		part = append(part, marker)
	}
	return part
}

func inBase64(data []byte) []byte { return base64.StdEncoding.AppendEncode(nil, data) }
