package quantize

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// shardBytes leaves room under 5 GB for a shard's header. maxShardTensors keeps that header
// well within what readers accept.
var shardBytes int64 = 4_980_000_000

const maxShardTensors = 50_000

// A slot is one tensor of the output.
type slot struct {
	name  string
	dtype checkpoint.DType
	shape []int64
	size  int64
	// output is set by createShards, and writes from the tensor's first byte.
	output io.WriterAt
}

func newSlot(name string, dtype checkpoint.DType, shape ...int64) *slot {
	return &slot{name: name, dtype: dtype, shape: shape, size: dtype.Bytes(shape)}
}

func (s *slot) write(data []byte, offset int64) error {
	_, err := s.output.WriteAt(data, offset)
	return err
}

// packShards keeps each module's tensors in one shard. One that is too large for any gets its own.
func packShards(modules [][]*slot) (shards [][]*slot, total int64) {
	var used int64
	for _, slots := range modules {
		var size int64
		for _, s := range slots {
			size += s.size
		}
		if len(shards) == 0 || used+size > shardBytes || len(shards[len(shards)-1]) > maxShardTensors {
			shards, used = append(shards, nil), 0
		}
		shards[len(shards)-1] = append(shards[len(shards)-1], slots...)
		used, total = used+size, total+size
	}
	return shards, total
}

// createShards writes the headers and the index, and gives each slot its place. The caller closes the files.
func createShards(dir string, modules [][]*slot) (files []*os.File, err error) {
	shards, total := packShards(modules)
	if err := needSpace(dir, total); err != nil {
		return nil, err
	}
	places := map[string]string{}
	for i, slots := range shards {
		name := "model.safetensors"
		if len(shards) > 1 {
			name = fmt.Sprintf("model-%05d-of-%05d.safetensors", i+1, len(shards))
		}
		for _, s := range slots {
			if places[s.name] != "" {
				return files, failure.Input("the model already has a tensor %q, so it seems to be quantized: use mode none", s.name)
			}
			places[s.name] = name
		}
		file, err := createFile(filepath.Join(dir, name))
		if err != nil {
			return files, err
		}
		files = append(files, file)
		if err := layOut(file, slots); err != nil {
			return files, writeError(err)
		}
	}
	index, _ := json.MarshalIndent(map[string]any{"metadata": map[string]int64{"total_size": total}, "weight_map": places}, "", "  ")
	return files, writeFile(filepath.Join(dir, checkpoint.IndexName), append(index, '\n'))
}

// layOut puts the widest types first, so that every tensor is aligned without a gap, which the format forbids.
func layOut(file *os.File, slots []*slot) error {
	width := func(s *slot) int64 { return s.dtype.Bytes([]int64{8}) }
	slices.SortStableFunc(slots, func(a, b *slot) int { return cmp.Compare(width(b), width(a)) })
	header := []byte(`{"__metadata__":{"format":"pt"}`)
	var end int64
	for _, s := range slots {
		name, _ := json.Marshal(s.name)
		shape, _ := json.Marshal(s.shape)
		header = fmt.Appendf(header, `,%s:{"dtype":%q,"shape":%s,"data_offsets":[%d,%d]}`, name, s.dtype, shape, end, end+s.size)
		end += s.size
	}
	header = append(header, "}"+strings.Repeat(" ", 7-len(header)%8)...)
	offset := int64(8 + len(header))
	for _, s := range slots {
		s.output = io.NewOffsetWriter(eagerFile{file}, offset)
		offset += s.size
	}
	if _, err := file.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	return file.Truncate(offset)
}
