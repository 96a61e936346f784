package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	indexName        = checkpoint.IndexName
	singleWeights    = "model.safetensors"
	nativeWeights    = "consolidated*.safetensors"
	maxIndexBytes    = 64 << 20
	maxNamesInErrors = 40
)

// Patterns for path.Match, whose * never crosses a slash: that keeps original/, onnx/ and checkpoints out.
var (
	vocabularyFiles = []string{
		"tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt", "spiece.model", "sentencepiece.bpe.model",
		"tekken.json", "tiktoken.model", "*.tiktoken",
	}
	// A repo with one of these needs its Python files, if the user tells the server to trust them.
	customCodeFiles = []string{"configuration_*.py", "modeling_*.py", "tokenization_*.py"}
	pickleFiles     = []string{"pytorch_model*.bin", "*.pt", "*.pth", "*.ckpt"}
)

func matching(files []File, patterns ...string) (found []File) {
	for _, file := range files {
		matches := func(pattern string) bool { ok, _ := path.Match(pattern, file.Path); return ok }
		if slices.ContainsFunc(patterns, matches) {
			found = append(found, file)
		}
	}
	return found
}

func has(files []File, patterns ...string) bool { return len(matching(files, patterns...)) > 0 }

func hasTokenizer(files []File) bool { return has(files, vocabularyFiles...) }

// choose sets Files and GGUF from the listing of a commit. It calls provide to have the index, or a configuration, put in Dir.
func (s *Snapshot) choose(listing []File, choice string, provide func(index File) error) (err error) {
	listing = slices.SortedFunc(slices.Values(listing), byPath)
	switch {
	case choice == "" && has(listing, indexName, singleWeights):
		s.Files, err = s.chooseSafetensors(listing, provide)
	case choice != "" || len(ggufModels(listing)) > 0:
		if s.Files, err = chooseGGUF(s.Repo, listing, choice); err == nil {
			s.GGUF = s.path(s.Files[0])
		}
	case has(listing, "adapter_config.json"):
		err = fmt.Errorf("%s has only an adapter; merge it into its base model and give that folder", s.Repo)
	case has(listing, nativeWeights):
		err = onlyNative(s.Repo)
	case has(listing, pickleFiles...):
		err = fmt.Errorf("%s has only pickled weights, which can run code when loaded; "+
			"use a repo or revision with safetensors, or convert them and give that folder", s.Repo)
	default:
		err = fmt.Errorf("%s has no %s, %s or GGUF file; use a repo that holds a model's weights",
			s.Repo, singleWeights, indexName)
	}
	return err
}

func onlyNative(repo string) error {
	return fmt.Errorf("%s has weights only in Mistral's native format; use a repo in the transformers format", repo)
}

func byPath(a, b File) int { return strings.Compare(a.Path, b.Path) }

func (s *Snapshot) chooseSafetensors(listing []File, provide func(index File) error) ([]File, error) {
	if !has(listing, "config.json") {
		return nil, fmt.Errorf("%s has no config.json; use a repo in the transformers format", s.Repo)
	}
	hasCode, err := s.hasCode(listing, provide)
	if err != nil {
		return nil, err
	}
	files := slices.DeleteFunc(slices.Clone(listing), func(file File) bool {
		if isPython(file) {
			// A subfolder counts only if it is a package.
			top, _, nested := strings.Cut(file.Path, "/")
			_, isPackage := slices.BinarySearchFunc(listing, File{Path: top + "/__init__.py"}, byPath)
			return !hasCode || nested && !isPackage || !transfer.SafePath(file.Path)
		}
		return !checkpoint.IsCompanion(file.Path)
	})
	weights := matching(listing, singleWeights)
	if index := matching(listing, indexName); len(index) > 0 {
		shards, err := s.shards(listing, index[0], provide)
		if err != nil {
			return nil, err
		}
		if len(matching(shards, nativeWeights)) == len(shards) {
			return nil, onlyNative(s.Repo)
		}
		weights = append(shards, index[0])
	}
	return slices.SortedFunc(slices.Values(append(files, weights...)), byPath), nil
}

func isPython(file File) bool { return strings.HasSuffix(file.Path, ".py") }

// hasCode reports a model that needs the repo's Python files, whatever they are called.
func (s *Snapshot) hasCode(listing []File, provide func(File) error) (bool, error) {
	if named := has(listing, customCodeFiles...); named || !slices.ContainsFunc(listing, isPython) {
		return named, nil
	}
	for _, config := range matching(listing, checkpoint.AutoMapFiles...) {
		if err := provide(config); err != nil {
			return false, err
		}
		if len(checkpoint.MappedModules(s.path(config))) > 0 {
			return true, nil
		}
	}
	return false, nil
}

// shards returns the files that the index names, from a sorted listing.
func (s *Snapshot) shards(listing []File, index File, provide func(index File) error) ([]File, error) {
	const remedy = "use another revision or repo"
	if index.Size > maxIndexBytes {
		return nil, fmt.Errorf("%s has an index of over %d MiB; %s", s.Repo, maxIndexBytes>>20, remedy)
	}
	if err := provide(index); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(s.path(index))
	if err != nil {
		return nil, cacheError(err)
	}
	names, err := parseIndex(content)
	if err != nil {
		return nil, fmt.Errorf("%s has a %s that %w; %s", s.Repo, indexName, err, remedy)
	}
	var shards []File
	var missing []string
	for _, name := range names {
		if at, found := slices.BinarySearchFunc(listing, File{Path: name}, byPath); found {
			shards = append(shards, listing[at])
		} else {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%s lacks %s, named in its index; %s", s.Repo, listNames(missing), remedy)
	}
	return shards, nil
}

// parseIndex returns the distinct shard names in a safetensors index, sorted.
func parseIndex(content []byte) ([]string, error) {
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if json.Unmarshal(content, &index) != nil || len(index.WeightMap) == 0 {
		return nil, errors.New("holds no valid weight_map")
	}
	names := slices.Compact(slices.Sorted(maps.Values(index.WeightMap)))
	for _, name := range names {
		if !transfer.SafePath(name) || !strings.HasSuffix(name, ".safetensors") {
			return nil, fmt.Errorf("names %.100q, which is not a safetensors file inside the repo", name)
		}
	}
	return names, nil
}

func listNames(names []string) string {
	if extra := len(names) - maxNamesInErrors; extra > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamesInErrors], ", "), extra)
	}
	return strings.Join(names, ", ")
}
