package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"
)

// Limits on one safetensors file. A shard of the largest models has a header of a
// few megabytes.
const (
	maxHeaderBytes = 32 << 20
	maxEntryBytes  = 4 << 10
	maxDimensions  = 8
	maxElements    = 1 << 48
)

// DType is a safetensors element type.
type DType string

// The types that unquantized weights have.
const (
	BF16 DType = "BF16"
	F16  DType = "F16"
	F32  DType = "F32"
)

var dtypeBits = map[DType]int64{
	"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6,
	"BOOL": 8, "U8": 8, "I8": 8, "F8_E4M3": 8, "F8_E5M2": 8, "F8_E8M0": 8, "F8_E4M3FNUZ": 8, "F8_E5M2FNUZ": 8,
	"U16": 16, "I16": 16, F16: 16, BF16: 16,
	"U32": 32, "I32": 32, F32: 32,
	"U64": 64, "I64": 64, "F64": 64, "C64": 64,
}

// Tensor is a checked entry of a safetensors header.
type Tensor struct {
	Name  string
	DType DType
	Shape []int64 // outermost first
	Size  int64   // bytes
	File  string  // the shard's path

	shard  io.ReaderAt
	offset int64
}

// Elements returns the product of the shape.
func (t Tensor) Elements() int64 { return t.Size * 8 / dtypeBits[t.DType] }

// Bytes returns the size of a tensor of that shape, which must be a possible one.
func (d DType) Bytes(shape []int64) int64 {
	elements, _ := product(shape)
	return elements * dtypeBits[d] / 8
}

// Part returns, under a new name, one of the equal runs of that shape that make up the tensor.
func (t Tensor) Part(name string, index int64, shape []int64) Tensor {
	t.Name, t.Shape, t.Size = name, shape, t.DType.Bytes(shape)
	t.offset += index * t.Size
	return t
}

// ReadAt reads the tensor's little-endian, row-major bytes. Many goroutines may
// call it at once.
func (t Tensor) ReadAt(p []byte, offset int64) (int, error) {
	return io.NewSectionReader(t.shard, t.offset, t.Size).ReadAt(p, offset)
}

// readShard returns the tensors in the order of their data, which must cover the
// rest of the file with no gap or overlap.
func readShard(shard io.ReaderAt, size int64) ([]Tensor, error) {
	var prefix [8]byte
	if _, err := shard.ReadAt(prefix[:], 0); err != nil {
		return nil, fmt.Errorf("truncated before its header: %w", err)
	}
	length := binary.LittleEndian.Uint64(prefix[:])
	if length > maxHeaderBytes {
		return nil, fmt.Errorf("not a safetensors file, or its header is over the limit of %d bytes", maxHeaderBytes)
	}
	start := 8 + int64(length)
	if start > size {
		return nil, errors.New("truncated inside its header")
	}
	header := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(shard, 8, int64(length)), header); err != nil {
		return nil, err
	}
	tensors, err := parseHeader(header)
	if err != nil {
		return nil, fmt.Errorf("bad header: %w", err)
	}
	slices.SortStableFunc(tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.Size, b.Size))
	})
	var end int64
	for i := range tensors {
		t := &tensors[i]
		switch {
		case t.offset < end:
			return nil, fmt.Errorf("tensor %q overlaps tensor %q", t.Name, tensors[i-1].Name)
		case t.offset+t.Size > size-start:
			return nil, fmt.Errorf("truncated: tensor %q ends %d bytes past the end of the file", t.Name, t.offset+t.Size-(size-start))
		case t.offset > end:
			return nil, fmt.Errorf("%d bytes before tensor %q belong to no tensor", t.offset-end, t.Name)
		}
		end += t.Size
		t.shard, t.offset = shard, start+t.offset
	}
	if extra := size - start - end; extra > 0 {
		return nil, fmt.Errorf("the last %d bytes belong to no tensor", extra)
	}
	return tensors, nil
}

// parseHeader goes key by key, since decoding into a map would hide a repeated name.
func parseHeader(header []byte) ([]Tensor, error) {
	if !bytes.HasPrefix(header, []byte("{")) || !utf8.Valid(header) || !json.Valid(header) {
		return nil, errors.New("it is not a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(header))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	var tensors []Tensor
	seen := map[string]bool{}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		name, _ := key.(string)
		var entry json.RawMessage
		if err := decoder.Decode(&entry); err != nil {
			return nil, err
		}
		if name == "__metadata__" {
			continue
		}
		if len(name)+len(entry) > maxEntryBytes {
			return nil, fmt.Errorf("the entry of tensor %.80q is over the limit of %d bytes", name, maxEntryBytes)
		}
		if seen[name] {
			return nil, fmt.Errorf("tensor %q is listed twice", name)
		}
		seen[name] = true
		tensor, err := parseEntry(name, entry)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		tensors = append(tensors, tensor)
	}
	return tensors, nil
}

func parseEntry(name string, data []byte) (Tensor, error) {
	var entry struct {
		DType   DType   `json:"dtype"`
		Shape   []int64 `json:"shape"`
		Offsets []int64 `json:"data_offsets"`
	}
	if err := json.Unmarshal(data, &entry); err != nil {
		return Tensor{}, err
	}
	bits, known := dtypeBits[entry.DType]
	if !known {
		return Tensor{}, fmt.Errorf("unknown dtype %q", entry.DType)
	}
	elements, ok := product(entry.Shape)
	if !ok || entry.Shape == nil || elements*bits%8 != 0 {
		return Tensor{}, fmt.Errorf("impossible shape %v", entry.Shape)
	}
	size := elements * bits / 8
	if o := entry.Offsets; len(o) != 2 || o[0] < 0 || o[1] < o[0] || o[1]-o[0] != size {
		return Tensor{}, fmt.Errorf("offsets %v do not span the %d bytes of %s %v", o, size, entry.DType, entry.Shape)
	}
	return Tensor{Name: name, DType: entry.DType, Shape: entry.Shape, Size: size, offset: entry.Offsets[0]}, nil
}

// product multiplies a shape out, unless it is negative or past the limits.
func product(shape []int64) (int64, bool) {
	elements := int64(1)
	for _, n := range shape {
		if n < 0 || n > 0 && elements > maxElements/n {
			return 0, false
		}
		elements *= n
	}
	return elements, len(shape) <= maxDimensions
}
