package quantize

import (
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/x448/float16"
)

type object = map[string]any

// answers is what testdata/make_reference.py got from Hugging Face's libraries.
type answers struct {
	Parameters int64
	Greedy     []struct {
		Prompt, Text string
		IDs          []int
		Logprobs     []float64
	}
	Encodings []struct {
		Text string
		IDs  []int
	}
}

// tinyModel is a model folder that a test may change before it writes it.
type tinyModel struct {
	answers
	Name         string
	Config       object
	Tokenizer    object
	IgnoreMerges bool `json:"ignore_merges"`
	Shapes       map[string][]int

	dtype string
	edit  func(name string, values []float32)
	files map[string]string
}

func tinyModels(t *testing.T) []*tinyModel {
	t.Helper()
	var file struct {
		Tokenizer json.RawMessage
		Variants  []*tinyModel
	}
	readTestdata(t, "tiny.json", &file)
	for _, m := range file.Variants {
		var tokenizer object
		must(t, json.Unmarshal(file.Tokenizer, &tokenizer))
		maps.Copy(tokenizer, m.Tokenizer)
		m.Tokenizer, m.dtype, m.files = tokenizer, "BF16", map[string]string{}
		m.bpe()["ignore_merges"] = m.IgnoreMerges
	}
	return file.Variants
}

func (m *tinyModel) bpe() object { return m.Tokenizer["model"].(object) }

// madeUp gives the same numbers as made_up in the script.
func madeUp(name string, shape []int) []float32 {
	count := 1
	for _, n := range shape {
		count *= n
	}
	divisor := float32(256)
	if strings.Contains(name, "norm") {
		divisor = 128
	}
	values, state := make([]float32, count), crc32.ChecksumIEEE([]byte(name))
	for i := range values {
		state = state*1664525 + 1013904223
		values[i] = float32(int(state>>16%255)-127) / divisor
	}
	if name == "lm_head.weight" {
		clear(values[:3*shape[1]])
		clear(values[97*shape[1]:])
	}
	return values
}

func (m *tinyModel) writeMetadata(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	files := map[string]string{"config.json": string(marshal(t, m.Config))}
	if m.Tokenizer != nil {
		files["tokenizer.json"] = string(marshal(t, m.Tokenizer))
	}
	maps.Copy(files, m.files)
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func (m *tinyModel) write(t *testing.T) string {
	t.Helper()
	var data []byte
	header := object{}
	for _, name := range slices.Sorted(maps.Keys(m.Shapes)) {
		values, start := madeUp(name, m.Shapes[name]), len(data)
		if m.edit != nil {
			m.edit(name, values)
		}
		for _, v := range values {
			switch m.dtype {
			case "BF16":
				data = binary.LittleEndian.AppendUint16(data, uint16(math.Float32bits(v)>>16))
			case "F16":
				data = binary.LittleEndian.AppendUint16(data, float16.Fromfloat32(v).Bits())
			default:
				data = binary.LittleEndian.AppendUint32(data, math.Float32bits(v))
			}
		}
		header[name] = object{"dtype": m.dtype, "shape": m.Shapes[name], "data_offsets": []int{start, len(data)}}
	}
	dir, text := m.writeMetadata(t), marshal(t, header)
	file := slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text, data)
	must(t, os.WriteFile(filepath.Join(dir, "model.safetensors"), file, 0o600))
	return dir
}

func useEmptyCache(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("BENCH_CACHE", dir)
	return dir
}

func convert(t *testing.T, dir, mode string) Result {
	t.Helper()
	result, err := Cached(t.Context(), Job{Source: dir, Mode: mode})
	must(t, err)
	return result
}

func readTestdata(t *testing.T, name string, value any) {
	t.Helper()
	must(t, json.Unmarshal(readFile(t, filepath.Join("testdata", name)), value))
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func marshal(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	must(t, err)
	return data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
