package quantize

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// ReceiptName is the file that says what a folder of converted weights is.
const ReceiptName = "servebench.json"

// Receipt travels with a result, into the cache, --out, S3 and the Hub. It holds no path of this machine.
type Receipt struct {
	Format int    `json:"format"`
	Key    string `json:"key"`
	// Source is repo@commit, or a folder's own name.
	Source string `json:"source"`
	Mode   string `json:"mode"`
	// SourceBytes and Bytes are the weight files, before and after.
	SourceBytes int64 `json:"source_bytes"`
	Bytes       int64 `json:"bytes"`
	// Files gives each other file's size.
	Files    map[string]int64 `json:"files"`
	Ignore   []string         `json:"ignore,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
	Layers   []Layer          `json:"layers,omitempty"`
}

// Layer is a quantized module.
type Layer struct {
	Name string `json:"name"`
	// Error is the norm of the rounding error over the norm of the weights, on sampled rows.
	Error float64 `json:"error"`
}

// Worst returns the layers with the largest errors, the largest first.
func (r Receipt) Worst(count int) []Layer {
	layers := slices.SortedStableFunc(slices.Values(r.Layers), func(a, b Layer) int { return cmp.Compare(b.Error, a.Error) })
	return layers[:min(count, len(layers))]
}

// Result is a model that is ready to serve.
type Result struct {
	// Path is what a server loads: Dir, or the GGUF file in it.
	Path, Dir string
	// Reused says that the work had been done before.
	Reused  bool
	Receipt Receipt
}

// fill converts the job's model into an empty folder, and seals it with its receipt.
func (j Job) fill(dir, key string, convert func(*Receipt) error) error {
	source, err := checkpoint.Inspect(j.Source)
	if err != nil {
		return err
	}
	receipt := Receipt{Format: 1, Key: key, Source: cmp.Or(j.SourceID, filepath.Base(j.Source)), Mode: j.Mode, SourceBytes: source.Bytes}
	if err := convert(&receipt); err != nil {
		return err
	}
	// Otherwise the next collection would be paced by what the conversion held, buffers included.
	runtime.GC()
	if after, _ := j.Key(); after != key {
		return changedError(j.Source)
	}
	output, err := checkpoint.Inspect(dir)
	if err != nil {
		return fmt.Errorf("mode %s did not leave a model in its output folder: %s", j.Mode, err.Error())
	}
	receipt.Bytes = output.Bytes
	if receipt.Files, err = syncFiles(dir); err != nil {
		return writeError(err)
	}
	encoded, _ := json.MarshalIndent(receipt, "", " ") // its numbers are finite
	return writeFile(filepath.Join(dir, ReceiptName), append(encoded, '\n'))
}

// writeModelCard carries the warnings to those who find the model on the Hub, and never see its run.
func writeModelCard(dir string, receipt *Receipt) error {
	card := fmt.Sprintf("# A quantized model for vLLM\n\nThis is %q, quantized by servebench in mode %s.\n", receipt.Source, receipt.Mode)
	for _, warning := range receipt.Warnings {
		card += "\n> [!WARNING]\n> " + warning + "\n"
	}
	return writeFile(filepath.Join(dir, "README.md"), []byte(card))
}

// syncFiles puts every file on the disk, so that a crash cannot leave a named but hollow result.
func syncFiles(dir string) (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == ReceiptName {
			return err
		}
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer file.Close()
		stat, err := file.Stat()
		if err != nil {
			return err
		}
		sizes[name] = stat.Size()
		return file.Sync()
	})
}

// openResult checks that a folder holds the whole result of that key.
func openResult(dir, key string) (Result, error) {
	result := Result{Dir: dir}
	if err := checkpoint.ReadJSON(filepath.Join(dir, ReceiptName), &result.Receipt); err != nil {
		return Result{}, err
	}
	if result.Receipt.Key != key || len(result.Receipt.Files) == 0 {
		return Result{}, errors.New(ReceiptName + " describes another model")
	}
	for name, size := range result.Receipt.Files {
		if stat, err := os.Stat(filepath.Join(dir, name)); err != nil || stat.Size() != size {
			return Result{}, fmt.Errorf("%q is missing or not whole", name)
		}
	}
	gguf, err := checkpoint.FindGGUF(dir)
	result.Path = cmp.Or(gguf, dir)
	return result, err
}
