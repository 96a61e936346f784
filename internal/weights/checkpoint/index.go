package checkpoint

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"hash/maphash"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unique"

	"github.com/servebench/servebench/internal/failure"
)

// IndexName is the file that says which shard holds each tensor.
const IndexName = "model.safetensors.index.json"

const maxShards = 4096

// A shardID is the name of a shard. Its zero value is no shard.
type shardID = unique.Handle[string]

// A directory has, for each tensor, the shard where the index lists it and the one where it was found.
// A model may have 600,000 tensors once it is quantized, so it holds a 128-bit hash in place of each name.
type directory map[nameHash]location

type location struct{ listed, found shardID }

type nameHash [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func hashName(name string) nameHash {
	return nameHash{maphash.String(seeds[0], name), maphash.String(seeds[1], name)}
}

func (d directory) list(tensor, shard string) {
	d[hashName(tensor)] = location{listed: unique.Make(shard)}
}

// check refuses an index that lists a tensor where it was not found.
func (d directory) check(path string) error {
	misplaced := func(entry location) bool { return entry.listed != (shardID{}) && entry.listed != entry.found }
	for _, entry := range d {
		if !misplaced(entry) {
			continue
		}
		// Only the file has the names.
		files, err := readWholeIndex(path)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if misplaced(d[hashName(name)]) {
				return failure.Input("%s puts tensor %q in %q, which lacks it: download the model again", path, name, files[name])
			}
		}
		return cmp.Or(err, failure.Input("%s changed while it was being read: run again when nothing writes to it", path))
	}
	return nil
}

// readWholeIndex takes more memory than streamIndex, but it reads Python's spellings too, and says what is wrong.
func readWholeIndex(path string) (map[string]string, error) {
	var index struct {
		Files map[string]string `json:"weight_map"`
	}
	err := ReadJSON(path, &index)
	return index.Files, err
}

func readIndex(path string) ([]string, directory, error) {
	index := directory{}
	if !streamIndex(path, index) {
		files, err := readWholeIndex(path)
		if err != nil {
			return nil, nil, err
		}
		clear(index)
		for tensor, shard := range files {
			index.list(tensor, shard)
		}
	}
	listed := map[string]bool{}
	for _, entry := range index {
		listed[entry.listed.Value()] = true
	}
	shards := slices.Sorted(maps.Keys(listed))
	if len(shards) == 0 || len(shards) > maxShards {
		return nil, nil, failure.Input("%s names %d shards, not 1 to %d: download it again", path, len(shards), maxShards)
	}
	for _, shard := range shards {
		if !filepath.IsLocal(shard) {
			return nil, nil, failure.Input("%s names %q, which is outside the model's folder: do not trust this model", path, shard)
		}
	}
	return shards, index, nil
}

// streamIndex reads a well-formed index without holding its text, and reports whether it was one.
func streamIndex(path string, index directory) bool {
	file, size, err := open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	decoder := json.NewDecoder(bufio.NewReaderSize(file, 64<<10))
	listTensor := func(tensor string) bool {
		var shard string
		err := decoder.Decode(&shard)
		index.list(tensor, shard)
		return err == nil
	}
	valid := size <= maxTextBytes && eachMember(decoder, func(key string) bool {
		if strings.EqualFold(key, "weight_map") {
			return eachMember(decoder, listTensor)
		}
		return decoder.Decode(new(json.RawMessage)) == nil
	})
	if !valid {
		return false
	}
	_, err = decoder.Token()
	return errors.Is(err, io.EOF)
}

// eachMember reads an object. read gets each key, and must decode its value.
func eachMember(decoder *json.Decoder, read func(key string) bool) bool {
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return false
	}
	for decoder.More() {
		token, _ := decoder.Token()
		if key, isKey := token.(string); !isKey || !read(key) {
			return false
		}
	}
	_, err := decoder.Token()
	return err == nil
}
