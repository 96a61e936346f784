package quality

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/weights/checkpoint"
)

const crossEncoder = "cross-encoder/ms-marco-MiniLM-L6-v2"

// crossEncoderGGUF converts that one BERT, since the product converts only models that generate.
func crossEncoderGGUF(t *testing.T, dir string) string {
	t.Helper()
	var keys, index, data bytes.Buffer
	put := func(to *bytes.Buffer, values ...any) {
		for _, value := range values {
			if text, isText := value.(string); isText {
				must(t, binary.Write(to, binary.LittleEndian, uint64(len(text))))
				value = []byte(text)
			}
			must(t, binary.Write(to, binary.LittleEndian, value))
		}
	}
	const integer, float, flag, text, array uint32 = 4, 6, 7, 8, 9
	numbers := map[string]uint32{
		"bert.context_length": 512, "bert.embedding_length": 384, "bert.feed_forward_length": 1536, "bert.block_count": 6, "bert.attention.head_count": 12,
		"tokenizer.ggml.token_type_count": 2, "tokenizer.ggml.padding_token_id": 0, "tokenizer.ggml.unknown_token_id": 100,
		"tokenizer.ggml.bos_token_id": 101, "tokenizer.ggml.eos_token_id": 102, "tokenizer.ggml.seperator_token_id": 102, //nolint:misspell // llama.cpp's key
	}
	for key, value := range numbers {
		put(&keys, key, integer, value)
	}
	vocabulary, err := os.ReadFile(filepath.Join(dir, "vocab.txt"))
	must(t, err)
	words := strings.Split(strings.TrimSuffix(string(vocabulary), "\n"), "\n")
	put(&keys, "general.architecture", text, "bert", "tokenizer.ggml.model", text, "bert", "bert.attention.layer_norm_epsilon", float, float32(1e-12),
		"bert.attention.causal", flag, false, "tokenizer.ggml.tokens", array, text, uint64(len(words)))
	for _, word := range words {
		if rest, continues := strings.CutPrefix(word, "##"); continues || len(word) > 1 && word[0] == '[' {
			put(&keys, rest)
		} else {
			put(&keys, "▁"+word)
		}
	}

	names := strings.NewReplacer(
		"bert.embeddings.word_embeddings", "token_embd", "bert.embeddings.token_type_embeddings", "token_types",
		"bert.embeddings.position_embeddings", "position_embd", "bert.embeddings.LayerNorm", "token_embd_norm", "bert.encoder.layer", "blk",
		"attention.self.query", "attn_q", "attention.self.key", "attn_k", "attention.self.value", "attn_v", "attention.output.dense", "attn_output",
		"attention.output.LayerNorm", "attn_output_norm", "intermediate.dense", "ffn_up", "output.dense", "ffn_down", "output.LayerNorm", "layer_output_norm",
		"bert.pooler.dense", "cls", "classifier", "cls.output")
	weights, err := checkpoint.OpenWeights(dir)
	must(t, err)
	defer weights.Close()
	align := func(b *bytes.Buffer) { b.Write(make([]byte, -b.Len()&31)) }
	tensors := slices.DeleteFunc(slices.Clone(weights.Tensors()), func(tensor checkpoint.Tensor) bool { return tensor.DType != "F32" })
	for _, tensor := range tensors {
		shape := slices.Clone(tensor.Shape)
		slices.Reverse(shape)
		put(&index, names.Replace(tensor.Name), uint32(len(shape)), shape, uint32(0), uint64(data.Len()))
		_, err := io.Copy(&data, io.NewSectionReader(tensor, 0, tensor.Size))
		must(t, err)
		align(&data)
	}
	var file bytes.Buffer
	put(&file, []byte("GGUF"), uint32(3), uint64(len(tensors)), uint64(len(numbers)+5), keys.Bytes(), index.Bytes())
	align(&file)
	path := filepath.Join(t.TempDir(), "reward.gguf")
	must(t, os.WriteFile(path, append(file.Bytes(), data.Bytes()...), 0o600))
	return path
}
