package quantize

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// GGUFName is the file that a GGUF mode writes.
func GGUFName(mode string) string { return "model-" + mode + ".gguf" }

func ggufMode(matrices encoding) mode {
	return mode{name: matrices.name, version: 1, format: GGUF, prepare: func(job Job) (converter, error) {
		if gguf, _ := checkpoint.FindGGUF(job.Source); gguf != "" && matrices.blockValues > 1 {
			return prepareLlamaQuantize(job)
		}
		conversion, err := prepareGGUF(job, matrices)
		return func(ctx context.Context, dir string, _ *Receipt) error {
			return conversion.write(ctx, filepath.Join(dir, GGUFName(matrices.name)), false)
		}, err
	}}
}

// unsupported is for a sound model that this converter cannot represent.
func unsupported(format string, args ...any) error {
	return failure.Input("cannot convert to GGUF: %s. Use quantize mode none with a ready GGUF file "+
		"(llama.cpp's convert_hf_to_gguf.py makes one), or serve the model with engine command or target attach",
		fmt.Sprintf(format, args...))
}

// ggufConversion is a model that can be written as GGUF.
type ggufConversion struct {
	job        Job
	matrices   encoding
	model      *llama
	vocabulary *vocabulary
}

func prepareGGUF(job Job, matrices encoding) (*ggufConversion, error) {
	config, err := unquantizedConfig(job.Source)
	if err != nil {
		return nil, err
	}
	c := &ggufConversion{job: job, matrices: matrices}
	if c.model, err = readLlama(job.Source, config); err != nil {
		return nil, err
	}
	for _, t := range c.model.tensors(matrices) {
		if t.width()%t.encoding.blockValues != 0 {
			return nil, failure.Input("mode %s needs rows that divide by %d, and those of tensor %q are %d wide: use mode f16",
				matrices.name, t.encoding.blockValues, t.sourceName, t.width())
		}
	}
	c.vocabulary, err = readVocabulary(job.Source, int(c.model.Vocabulary))
	return c, err
}

// write makes the file. With exact, its matrices have the source's own type.
func (c *ggufConversion) write(ctx context.Context, path string, exact bool) error {
	weights, err := checkpoint.OpenWeights(c.job.Source)
	if err != nil {
		return err
	}
	defer weights.Close()
	matrices := c.matrices
	if exact {
		largest := slices.MaxFunc(weights.Tensors(), func(a, b checkpoint.Tensor) int { return cmp.Compare(a.Size, b.Size) })
		if own, found := map[checkpoint.DType]encoding{checkpoint.BF16: encodingBF16, checkpoint.F32: encodingF32}[largest.DType]; found {
			matrices = own
		}
	}
	tensors := c.model.tensors(matrices)
	if err := bind(tensors, weights, c.model.Tied); err != nil {
		return err
	}
	var meta metadata
	c.model.describe(&meta)
	meta.integer("general.file_type", int64(matrices.fileType))
	meta.integer("general.quantization_version", 2)
	c.vocabulary.describe(&meta)
	return writeGGUF(ctx, path, &meta, tensors, c.job.Progress)
}

// A ggufTensor is one tensor of the output, and where its values come from.
type ggufTensor struct {
	name     string
	shape    []int64 // outermost first
	encoding encoding
	// headRows, in the Q and K projections, is the number of rows of an attention head.
	headRows int64

	sourceName string
	source     checkpoint.Tensor // set by bind
	computed   []float32         // in place of a source
}

// width is the length of a row. A vector counts as a column, so that a bias is
// reordered as its matrix is.
func (t *ggufTensor) width() int64 {
	if len(t.shape) == 1 {
		return 1
	}
	return t.shape[1]
}

func (t *ggufTensor) size() int64 { return t.encoding.size(t.shape[0] * t.width()) }

// work writes the tensor to output, from its position 0.
func (t *ggufTensor) work(output io.WriterAt) work {
	sourceRow, outputRow := t.source.Size/t.shape[0], t.encoding.size(t.width())
	return work{tensor: &t.source, unit: sourceRow * max(1, t.headRows), convert: func(source []byte, offset int64, s *scratch) error {
		rows := int64(len(source)) / sourceRow
		s.values, s.output = resize(s.values, t.width()), resize(s.output, rows*outputRow)
		for row := range rows {
			if err := decode(s.values, source[row*sourceRow:], &t.source); err != nil {
				return err
			}
			if !t.encoding.encode(s.output[interleave(row, t.headRows)*outputRow:], s.values) {
				return failure.Input("tensor %q of %s has a value in row %d that overflows %s: "+
					"use mode bf16",
					t.sourceName, t.source.File, offset/sourceRow+row, t.encoding.name)
			}
		}
		_, err := output.WriteAt(s.output, offset/sourceRow*outputRow)
		return err
	}}
}

// interleave returns where a row of a Q or K projection goes. Transformers rotates
// element i of a head with i + headRows/2, and llama.cpp rotates 2i with 2i + 1.
func interleave(row, headRows int64) int64 {
	if headRows == 0 {
		return row
	}
	i, half := row%headRows, headRows/2
	return row - i + i%half*2 + i/half
}

// writeGGUF knows every offset from the shapes, so chunks are written in any order.
func writeGGUF(ctx context.Context, path string, meta *metadata, tensors []ggufTensor, progress func(done, total int64)) error {
	file, err := createFile(path)
	if err != nil {
		return err
	}
	defer file.Close()
	header := ggufHeader(meta, tensors)
	if _, err := file.Write(header); err != nil {
		return writeError(err)
	}
	var works []work
	offset := int64(len(header))
	for i := range tensors {
		t, output := &tensors[i], io.NewOffsetWriter(eagerFile{file}, offset)
		offset += aligned(t.size())
		if t.computed == nil {
			works = append(works, t.work(output))
			continue
		}
		data := make([]byte, t.size())
		t.encoding.encode(data, t.computed)
		if _, err := output.Write(data); err != nil {
			return err
		}
	}
	if err := needSpace(filepath.Dir(path), offset); err != nil {
		return err
	}
	if err := file.Truncate(offset); err != nil {
		return writeError(err)
	}
	if err := stream(ctx, works, progress); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return writeError(err)
	}
	return writeError(file.Close())
}
