package quantize

import (
	"encoding/binary"
	"math"
	"slices"
)

const (
	ggufVersion   = 3
	ggufAlignment = 32
)

// GGUF's numbers for the types of metadata values.
const (
	valueUint32  = 4
	valueInt32   = 5
	valueFloat32 = 6
	valueBool    = 7
	valueString  = 8
	valueArray   = 9
)

// wire is GGUF bytes being built.
type wire []byte

func (w *wire) put32(v uint32) { *w = binary.LittleEndian.AppendUint32(*w, v) }
func (w *wire) put64(v int64)  { *w = binary.LittleEndian.AppendUint64(*w, uint64(v)) }

func (w *wire) putText(s string) {
	w.put64(int64(len(s)))
	*w = append(*w, s...)
}

// metadata is the encoded key-value section of a GGUF file.
type metadata struct {
	wire
	count int64
}

func (m *metadata) key(name string, kind uint32) {
	m.count++
	m.putText(name)
	m.put32(kind)
}

func (m *metadata) text(key, value string) {
	m.key(key, valueString)
	m.putText(value)
}

func (m *metadata) integer(key string, value int64) {
	m.key(key, valueUint32)
	m.put32(uint32(value))
}

func (m *metadata) float(key string, value float64) {
	m.key(key, valueFloat32)
	m.put32(math.Float32bits(float32(value)))
}

func (m *metadata) flag(key string, value bool) {
	m.key(key, valueBool)
	var b byte
	if value {
		b = 1
	}
	m.wire = append(m.wire, b)
}

func (m *metadata) array(key string, kind uint32, length int) {
	m.key(key, valueArray)
	m.put32(kind)
	m.put64(int64(length))
}

func (m *metadata) texts(key string, values []string) {
	m.array(key, valueString, len(values))
	for _, v := range values {
		m.putText(v)
	}
}

func (m *metadata) integers(key string, values []int32) {
	m.array(key, valueInt32, len(values))
	for _, v := range values {
		m.put32(uint32(v))
	}
}

// ggufHeader returns everything before the first tensor's data.
func ggufHeader(meta *metadata, tensors []ggufTensor) []byte {
	header := wire("GGUF")
	header.put32(ggufVersion)
	header.put64(int64(len(tensors)))
	header.put64(meta.count)
	header = append(header, meta.wire...)
	var offset int64
	for _, t := range tensors {
		header.putText(t.name)
		header.put32(uint32(len(t.shape)))
		for _, n := range slices.Backward(t.shape) {
			header.put64(n)
		}
		header.put32(t.encoding.tensorType)
		header.put64(offset)
		offset += aligned(t.size())
	}
	length := int64(len(header))
	return append(header, make([]byte, aligned(length)-length)...)
}

func aligned(n int64) int64 { return (n + ggufAlignment - 1) / ggufAlignment * ggufAlignment }
