package quantize

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// shardBytes leaves room under 5 GB for a shard's header. maxShardTensors keeps that header
// well within what readers accept.
var shardBytes int64 = 4_980_000_000

const maxShardTensors = 50_000

// A module is what one tensor of the source becomes.
type module interface {
	// slots describes its output anew on each call: holding that for 200,000 modules would take over 100 MB.
	slots() []slot
	work() work
}

// A slot is one tensor of the output, named as its source with a suffix.
type slot struct {
	source *checkpoint.Tensor
	suffix string
	dtype  checkpoint.DType
	shape  []int64
	place  *place
}

func (s slot) size() int64 { return s.dtype.Bytes(s.shape) }

// A place is where a tensor of the output starts. createShards sets it.
type place struct {
	file   *os.File
	offset int64
}

func (p *place) write(data []byte, offset int64) error {
	_, err := eagerFile{p.file}.WriteAt(data, p.offset+offset)
	return err
}

type shard struct {
	name    string
	modules []module
	tensors int
	bytes   int64
}

// packShards keeps each module's tensors in one shard. One that is too large for any gets its own.
func packShards(modules []module) (shards []*shard, total int64) {
	var last *shard
	for _, m := range modules {
		slots := m.slots()
		var size int64
		for _, s := range slots {
			size += s.size()
		}
		if last == nil || last.bytes+size > shardBytes || last.tensors > maxShardTensors {
			last = &shard{name: "model.safetensors"}
			shards = append(shards, last)
		}
		last.modules = append(last.modules, m)
		last.tensors += len(slots)
		last.bytes += size
		total += size
	}
	if len(shards) > 1 {
		for i, s := range shards {
			s.name = fmt.Sprintf("model-%05d-of-%05d.safetensors", i+1, len(shards))
		}
	}
	return shards, total
}

// createShards writes the index and the headers, and gives each slot its place. The caller closes the files.
func createShards(dir string, modules []module) (files []*os.File, err error) {
	shards, total := packShards(modules)
	if err := needSpace(dir, total); err != nil {
		return nil, err
	}
	if err := writeIndex(filepath.Join(dir, checkpoint.IndexName), shards, total); err != nil {
		return nil, err
	}
	for _, s := range shards {
		file, err := createFile(filepath.Join(dir, s.name))
		if err != nil {
			return files, err
		}
		files = append(files, file)
		if err := s.layOut(file); err != nil {
			return files, writeError(err)
		}
	}
	return files, nil
}

// layOut puts the widest types first, so that every tensor is aligned without a gap, which the format forbids.
func (s *shard) layOut(file *os.File) error {
	slots := make([]slot, 0, s.tensors)
	for _, m := range s.modules {
		slots = append(slots, m.slots()...)
	}
	width := func(s slot) int64 { return s.dtype.Bytes([]int64{8}) }
	slices.SortStableFunc(slots, func(a, b slot) int { return cmp.Compare(width(b), width(a)) })
	header := []byte(`{"__metadata__":{"format":"pt"}`)
	var end int64
	for _, s := range slots {
		name, _ := json.Marshal(s.source.Name + s.suffix)
		shape, _ := json.Marshal(s.shape)
		header = fmt.Appendf(header, `,%s:{"dtype":%q,"shape":%s,"data_offsets":[%d,%d]}`, name, s.dtype, shape, end, end+s.size())
		end += s.size()
	}
	header = append(header, "}"+strings.Repeat(" ", 7-len(header)%8)...)
	offset := int64(8 + len(header))
	for _, s := range slots {
		*s.place = place{file, offset}
		offset += s.size()
	}
	if _, err := file.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	return file.Truncate(offset)
}
