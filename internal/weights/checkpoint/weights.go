package checkpoint

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unique"

	"github.com/servebench/servebench/internal/failure"
)

const singleName = "model.safetensors"

var shardName = regexp.MustCompile(`-\d+-of-0*([2-9]|[1-9]\d+)\.safetensors$`)

// Weights is the open safetensors files of a model. Only headers are in memory.
type Weights struct {
	files   []*os.File
	tensors []Tensor
	bytes   int64
}

// OpenWeights checks the headers of a folder's weights: model.safetensors, else the
// shards that the index names, else the only safetensors file.
func OpenWeights(dir string) (*Weights, error) {
	w, _, err := openWeights(dir, func(Tensor) bool { return true })
	return w, err
}

// openWeights shows keep every tensor, and holds only those that it wants.
func openWeights(dir string, keep func(Tensor) bool) (_ *Weights, _ directory, err error) {
	shards, index, err := findShards(dir)
	if err != nil {
		return nil, nil, err
	}
	if index == nil {
		index = directory{}
	}
	w := &Weights{}
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	for _, shard := range shards {
		if err := w.add(dir, shard, index, keep); err != nil {
			return nil, nil, err
		}
	}
	if err := index.check(filepath.Join(dir, IndexName)); err != nil {
		return nil, nil, err
	}
	if len(index) == 0 {
		return nil, nil, failure.Input("the weights in %s have no tensors: download the model again", dir)
	}
	return w, index, nil
}

// Tensors returns every tensor, shard by shard, in the order of their data.
func (w *Weights) Tensors() []Tensor { return w.tensors }

// Close ends the reading of tensors.
func (w *Weights) Close() {
	for _, file := range w.files {
		file.Close()
	}
}

func (w *Weights) add(dir, shard string, index directory, keep func(Tensor) bool) error {
	path, id := filepath.Join(dir, shard), unique.Make(shard)
	file, size, err := open(path)
	if err != nil {
		return err
	}
	w.files = append(w.files, file)
	w.bytes += size
	tensors, err := readShard(file, size)
	if err != nil {
		return failure.Input("%s: %w; download or save it again", path, err)
	}
	for i, t := range tensors {
		key := hashName(t.Name)
		entry := index[key]
		if entry.found != (shardID{}) {
			return failure.Input("tensor %q is in both %s and %s: download the model again", t.Name, filepath.Join(dir, entry.found.Value()), path)
		}
		entry.found = id
		index[key] = entry
		tensors[i].File = path
	}
	w.tensors = append(w.tensors, slices.DeleteFunc(tensors, func(t Tensor) bool { return !keep(t) })...)
	return nil
}

// findShards returns the weight files and, if there is an index, what it lists.
func findShards(dir string) ([]string, directory, error) {
	names, err := listNames(dir)
	if err != nil {
		return nil, nil, err
	}
	shards := withSuffix(names, ".safetensors")
	switch {
	case slices.Contains(names, singleName):
		return []string{singleName}, nil, nil
	case slices.Contains(names, IndexName):
		return readIndex(filepath.Join(dir, IndexName))
	case len(shards) > 0 && !slices.ContainsFunc(shards, func(name string) bool { return !strings.HasPrefix(name, "consolidated") }):
		return nil, nil, failure.Input("%s has weights only in Mistral's native format (%q): download the model in the transformers format", dir, shards[0])
	case slices.Equal(shards, []string{"adapter_model.safetensors"}):
		return nil, nil, failure.Input("%s has only an adapter's weights (%q): merge it into its base model, and name the result", dir, shards[0])
	case len(shards) == 1 && !shardName.MatchString(shards[0]):
		return shards, nil, nil
	case len(shards) > 0:
		return nil, nil, failure.Input("%s has shards such as %q but no %s: download the whole model", dir, shards[0], IndexName)
	}
	if pickles := withSuffix(names, ".bin", ".pt", ".pth", ".ckpt"); len(pickles) > 0 {
		return nil, nil, failure.Input("%s has only pickled weights (%q), which can run code when read: "+
			"save the model as safetensors with transformers' save_pretrained", dir, pickles[0])
	}
	return nil, nil, failure.Input("%s has no .safetensors weights: name the folder that holds them", dir)
}
