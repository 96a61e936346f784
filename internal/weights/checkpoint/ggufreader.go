package checkpoint

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
)

// ggufReader keeps its first error, after which it reads zeros.
type ggufReader struct {
	in              *bufio.Reader
	position, limit uint64
	err             error
}

func (r *ggufReader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *ggufReader) advance(n uint64) bool {
	if n > r.limit-r.position {
		r.fail("its header is truncated, or over the limit of %d bytes", maxGGUFHeaderBytes)
	}
	if r.err == nil {
		r.position += n
	}
	return r.err == nil
}

func (r *ggufReader) bytes(n uint64) []byte {
	data := make([]byte, n)
	if r.advance(n) {
		_, r.err = io.ReadFull(r.in, data)
	}
	return data
}

func (r *ggufReader) skip(n uint64) {
	if r.advance(n) {
		_, r.err = r.in.Discard(int(n))
	}
}

func (r *ggufReader) integer(width uint64) uint64 {
	var padded [8]byte
	copy(padded[:], r.bytes(width))
	return binary.LittleEndian.Uint64(padded[:])
}

func (r *ggufReader) text() string {
	n := r.integer(8)
	if n > maxGGUFKeptText {
		r.skip(n)
		return ""
	}
	return string(r.bytes(n))
}

func (r *ggufReader) keyValue(header GGUFHeader) {
	const float32Type, float64Type = 6, 12
	key, kind := r.text(), r.integer(4)
	switch width, fixed := ggufValueBytes[kind]; {
	case kind == float32Type || kind == float64Type:
		r.skip(width)
	case fixed:
		header.Integers[key] = r.integer(width)
	case kind == ggufString:
		header.Texts[key] = r.text()
	case kind == ggufArray:
		r.skipArray(key)
	default:
		r.fail("key %q has the unknown type %d", key, kind)
	}
}

func (r *ggufReader) skipArray(key string) {
	kind, count := r.integer(4), r.integer(8)
	switch width, fixed := ggufValueBytes[kind]; {
	case fixed:
		r.skip(min(count, r.limit) * width)
	case kind == ggufString:
		for ; count > 0 && r.err == nil; count-- {
			r.skip(r.integer(8))
		}
	default:
		r.fail("key %q is an array of the unsupported type %d", key, kind)
	}
}

func (r *ggufReader) tensor() GGUFTensor {
	name := r.text()
	shape := make([]int64, min(r.integer(4), maxDimensions+1))
	for i := range shape {
		shape[i] = int64(r.integer(8))
	}
	elements, ok := product(shape)
	if !ok {
		r.fail("tensor %q has the impossible shape %v", name, shape)
	}
	t := GGUFTensor{Name: name, Elements: elements, Type: uint32(r.integer(4)), Offset: int64(r.integer(8))}
	if block, known := ggmlTypes[t.Type]; known {
		t.Size = elements / block.elements * block.bytes
	}
	return t
}
