package quantize

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/servebench/servebench/internal/checkpoint"
	"github.com/servebench/servebench/internal/failure"
)

func ggufMode(matrices encoding) mode {
	return mode{
		name:    matrices.name,
		version: 1,
		output:  "model-" + matrices.name + ".gguf",
		prepare: func(dir string, config checkpoint.Config) (converter, error) {
			return prepareGGUF(dir, config, matrices)
		},
		verify: func(path string) (int64, error) {
			header, err := checkpoint.ReadGGUF(path)
			return header.Bytes, err
		},
	}
}

// unsupported is for a sound model that this converter cannot represent.
func unsupported(format string, args ...any) error {
	return failure.Input("cannot convert to GGUF: %s. Use quantize mode none with a ready GGUF file "+
		"(llama.cpp's convert_hf_to_gguf.py makes one), or serve the model with engine command or target attach",
		fmt.Sprintf(format, args...))
}

func prepareGGUF(dir string, config checkpoint.Config, matrices encoding) (converter, error) {
	model, err := readLlama(dir, config)
	if err != nil {
		return nil, err
	}
	for _, t := range model.tensors(matrices) {
		if t.width()%t.encoding.blockValues != 0 {
			return nil, failure.Input("mode %s needs rows that divide by %d, and those of tensor %q are %d wide: use mode f16",
				matrices.name, t.encoding.blockValues, t.sourceName, t.width())
		}
	}
	vocabulary, err := readVocabulary(dir, int(model.Vocabulary))
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, weights *checkpoint.Weights, path string, progress func(done, total int64)) error {
		tensors := model.tensors(matrices)
		if err := bind(tensors, weights, config.TiedEmbeddings); err != nil {
			return err
		}
		var meta metadata
		model.describe(&meta)
		meta.integer("general.file_type", int64(matrices.fileType))
		meta.integer("general.quantization_version", 2)
		vocabulary.describe(&meta)
		return writeGGUF(ctx, path, &meta, tensors, progress)
	}, nil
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

// chunks returns the work of writing the tensor to output, from its position 0.
func (t *ggufTensor) chunks(output io.WriterAt) []chunk {
	sourceRow, outputRow := t.source.Size/t.shape[0], t.encoding.size(t.width())
	return split(&t.source, sourceRow*max(1, t.headRows), func(source []byte, offset int64, s *scratch) error {
		rows := int64(len(source)) / sourceRow
		s.values, s.output = resize(s.values, t.width()), resize(s.output, rows*outputRow)
		for row := range rows {
			if err := decode(s.values, source[row*sourceRow:], &t.source); err != nil {
				return err
			}
			if !t.encoding.encode(s.output[interleave(row, t.headRows)*outputRow:], s.values) {
				return failure.Input("tensor %q of %s has a value in row %d that overflows %s: "+
					"make a bf16 file with llama.cpp's convert_hf_to_gguf.py and use quantize mode none",
					t.sourceName, t.source.File, offset/sourceRow+row, t.encoding.name)
			}
		}
		_, err := output.WriteAt(s.output, offset/sourceRow*outputRow)
		return cacheError(err)
	})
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
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return cacheError(err)
	}
	defer file.Close()
	header := ggufHeader(meta, tensors)
	if _, err := file.Write(header); err != nil {
		return cacheError(err)
	}
	var chunks []chunk
	offset := int64(len(header))
	for i := range tensors {
		t, output := &tensors[i], io.NewOffsetWriter(file, offset)
		offset += aligned(t.size())
		if t.computed == nil {
			chunks = append(chunks, t.chunks(output)...)
			continue
		}
		data := make([]byte, t.size())
		t.encoding.encode(data, t.computed)
		if _, err := output.Write(data); err != nil {
			return cacheError(err)
		}
	}
	if err := file.Truncate(offset); err != nil {
		return cacheError(err)
	}
	if err := stream(ctx, chunks, progress); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return cacheError(err)
	}
	return cacheError(file.Close())
}
