package checkpoint

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/servebench/servebench/internal/failure"
)

// Limits on a GGUF header.
const (
	maxGGUFHeaderBytes = 256 << 20
	maxGGUFEntries     = 1 << 16 // of keys, and of tensors
	maxGGUFKeptText    = 1 << 10 // longer strings are passed over
)

const (
	ggufString = 8
	ggufArray  = 9
	firstPart  = "00001"
)

var (
	splitName = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5})\.gguf$`)

	// The bytes of each fixed-size value type.
	ggufValueBytes = map[uint64]uint64{0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
)

// GGUFHeader is what precedes the tensor data of one GGUF file.
type GGUFHeader struct {
	Texts    map[string]string // the short strings of the metadata
	Integers map[string]uint64 // its integers and booleans
	Tensors  []GGUFTensor
	Bytes    int64 // the size of the file
}

// GGUFTensor locates a tensor in a GGUF file.
type GGUFTensor struct {
	Name     string
	Type     uint32 // ggml's number for it
	Elements int64
	Offset   int64 // from the start of the file
	Size     int64 // 0 for a type that is newer than this reader
}

// ReadGGUF reads the header of a GGUF file and checks that its tensors are all there.
func ReadGGUF(path string) (GGUFHeader, error) {
	file, size, err := open(path)
	if err != nil {
		return GGUFHeader{}, err
	}
	defer file.Close()
	header, err := parseGGUF(file, size)
	if err != nil {
		return GGUFHeader{}, failure.Input("%s: %w; download or convert it again", path, err)
	}
	return header, nil
}

// ggufParts returns the files of a model that may be split.
func ggufParts(path string) ([]string, error) {
	paths := []string{path}
	if part := splitName.FindStringSubmatch(path); part != nil {
		if part[2] != firstPart {
			return nil, failure.Input("%s is a later part of a split model: name part %s", path, firstPart)
		}
		count, _ := strconv.Atoi(part[3])
		for i := 2; i <= count; i++ {
			paths = append(paths, fmt.Sprintf("%s-%05d-of-%s.gguf", part[1], i, part[3]))
		}
	}
	return paths, nil
}

func inspectGGUF(path string) (Info, error) {
	paths, err := ggufParts(path)
	if err != nil {
		return Info{}, err
	}
	info := Info{GGUF: path}
	for i, path := range paths {
		header, err := ReadGGUF(path)
		if err != nil {
			return Info{}, err
		}
		if i == 0 {
			info.Architecture = header.Texts["general.architecture"]
			info.ContextLength = int(min(header.Integers[info.Architecture+".context_length"], 1<<30))
			info.Quantization = ggufQuantization(header)
		}
		info.Bytes += header.Bytes
		for _, t := range header.Tensors {
			if !slices.Contains([]string{"rope_freqs.weight", "rope_factors_long.weight", "rope_factors_short.weight"}, t.Name) {
				info.Parameters += t.Elements
			}
		}
	}
	return info, nil
}

func parseGGUF(file io.Reader, size int64) (GGUFHeader, error) {
	r := &ggufReader{in: bufio.NewReader(file), limit: uint64(min(size, maxGGUFHeaderBytes))}
	if string(r.bytes(4)) != "GGUF" {
		return GGUFHeader{}, errors.New("not a GGUF file")
	}
	if version := r.integer(4); r.err == nil && version != 2 && version != 3 {
		return GGUFHeader{}, fmt.Errorf("GGUF version %d is not the little-endian 2 or 3", version)
	}
	tensors, keys := r.integer(8), r.integer(8)
	if max(tensors, keys) > maxGGUFEntries {
		return GGUFHeader{}, fmt.Errorf("%d tensors and %d keys are over the limit of %d", tensors, keys, maxGGUFEntries)
	}
	header := GGUFHeader{Texts: map[string]string{}, Integers: map[string]uint64{}, Bytes: size}
	for ; keys > 0 && r.err == nil; keys-- {
		r.keyValue(header)
	}
	for ; tensors > 0 && r.err == nil; tensors-- {
		header.Tensors = append(header.Tensors, r.tensor())
	}
	if r.err != nil {
		return GGUFHeader{}, r.err
	}
	alignment, ok := header.Integers["general.alignment"]
	if !ok {
		alignment = 32
	}
	if alignment == 0 || alignment > 1<<30 {
		return GGUFHeader{}, fmt.Errorf("impossible alignment %d", alignment)
	}
	start := int64((r.position + alignment - 1) / alignment * alignment)
	for i := range header.Tensors {
		t := &header.Tensors[i]
		if t.Offset < 0 || t.Offset > size-start-t.Size {
			return GGUFHeader{}, fmt.Errorf("truncated: tensor %q ends past the end of the file", t.Name)
		}
		t.Offset += start
	}
	return header, nil
}
