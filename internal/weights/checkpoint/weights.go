package checkpoint

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

// IndexName is the file that says which shard holds each tensor.
const IndexName = "model.safetensors.index.json"

const (
	singleName = "model.safetensors"
	maxShards  = 4096
)

var shardName = regexp.MustCompile(`-\d+-of-0*([2-9]|[1-9]\d+)\.safetensors$`)

// Weights is the open safetensors files of a model. Only headers are in memory.
type Weights struct {
	files   []*os.File
	tensors []Tensor
	byName  map[string]int
	bytes   int64
}

// OpenWeights checks the headers of a folder's weights: model.safetensors, else the
// shards that the index names, else the only safetensors file.
func OpenWeights(dir string) (*Weights, error) {
	shards, index, err := findShards(dir)
	if err != nil {
		return nil, err
	}
	w := &Weights{byName: map[string]int{}}
	for _, shard := range shards {
		if err := w.add(filepath.Join(dir, shard)); err != nil {
			w.Close()
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(index)) {
		if t, _ := w.Tensor(name); t.File != filepath.Join(dir, index[name]) {
			w.Close()
			return nil, failure.Input("%s puts tensor %q in %q, which lacks it: download the model again",
				filepath.Join(dir, IndexName), name, index[name])
		}
	}
	if len(w.tensors) == 0 {
		w.Close()
		return nil, failure.Input("the weights in %s have no tensors: download the model again", dir)
	}
	return w, nil
}

// Tensors returns every tensor, shard by shard, in the order of their data.
func (w *Weights) Tensors() []Tensor { return w.tensors }

// Tensor finds a tensor by name.
func (w *Weights) Tensor(name string) (Tensor, bool) {
	i, ok := w.byName[name]
	if !ok {
		return Tensor{}, false
	}
	return w.tensors[i], true
}

// Bytes returns the size of all shards.
func (w *Weights) Bytes() int64 { return w.bytes }

// Close ends the reading of tensors.
func (w *Weights) Close() {
	for _, file := range w.files {
		file.Close()
	}
}

func (w *Weights) add(path string) error {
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
	for _, t := range tensors {
		if other, ok := w.Tensor(t.Name); ok {
			return failure.Input("tensor %q is in both %s and %s: download the model again", t.Name, other.File, path)
		}
		t.File = path
		w.byName[t.Name] = len(w.tensors)
		w.tensors = append(w.tensors, t)
	}
	return nil
}

// findShards returns the weight files and, if there is an index, each tensor's file.
func findShards(dir string) ([]string, map[string]string, error) {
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

func readIndex(path string) ([]string, map[string]string, error) {
	var index struct {
		Files map[string]string `json:"weight_map"`
	}
	if err := ReadJSON(path, &index); err != nil {
		return nil, nil, err
	}
	shards := slices.Compact(slices.Sorted(maps.Values(index.Files)))
	if len(shards) == 0 || len(shards) > maxShards {
		return nil, nil, failure.Input("%s names %d shards, not 1 to %d: download it again", path, len(shards), maxShards)
	}
	for _, shard := range shards {
		if !filepath.IsLocal(shard) {
			return nil, nil, failure.Input("%s names %q, which is outside the model's folder: do not trust this model", path, shard)
		}
	}
	return shards, index.Files, nil
}
