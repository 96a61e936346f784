package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
)

type files map[string]string

func (f files) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func shard(header, data string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + data
}

type entry struct {
	name  string
	dtype DType
	shape []int64
}

func zeros(entries ...entry) string {
	header, end := map[string]any{}, int64(0)
	for _, e := range entries {
		elements, _ := product(e.shape)
		start := end
		end += elements * dtypeBits[e.dtype] / 8
		header[e.name] = map[string]any{"dtype": e.dtype, "shape": e.shape, "data_offsets": []int64{start, end}}
	}
	text, _ := json.Marshal(header)
	return shard(string(text), string(make([]byte, end)))
}

func wantInputError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !errors.Is(err, failure.ErrInput) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %v, want one line about bad input", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}

const (
	tensorA = `"a":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]}`
	tensorB = `"b":{"dtype":"U8","shape":[1,3],"data_offsets":[4,7]}`
)

var (
	goodShard = shard(`{`+tensorB+`,"__metadata__":{"format":"pt"},`+tensorA+`}  `, "aaaabbb")

	// Each by what its error must say.
	badShards = map[string]string{
		"truncated before":            "abc",
		"truncated inside":            goodShard[:20],
		`tensor "b" ends 1 bytes`:     goodShard[:len(goodShard)-1],
		"the last 1 bytes":            goodShard + "x",
		"git lfs pull":                "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
		"not a safetensors file":      "<!DOCTYPE html>",
		"not a JSON object":           shard(`{"a":`+strings.Repeat("[", 20000), ""),
		`"a" is listed twice`:         shard(`{`+tensorA+`,`+tensorA+`}`, "aaaa"),
		`4 bytes before tensor "b"`:   shard(`{`+tensorB+`}`, "aaaabbb"),
		`"b" overlaps tensor "a"`:     shard(`{`+tensorA+`,"b":{"dtype":"U8","shape":[2],"data_offsets":[3,5]}}`, "aaaab"),
		`"a": offsets [0 9]`:          shard(`{"a":{"dtype":"U8","shape":[2],"data_offsets":[0,9]}}`, "aa"),
		`"a": offsets [-2 0]`:         shard(`{"a":{"dtype":"U8","shape":[2],"data_offsets":[-2,0]}}`, "aa"),
		`truncated: tensor "a"`:       shard(`{"a":{"dtype":"U8","shape":[1],"data_offsets":[9223372036854775806,9223372036854775807]}}`, "a"),
		`"a": impossible shape [-1]`:  shard(`{"a":{"dtype":"U8","shape":[-1],"data_offsets":[0,0]}}`, ""),
		`"a": impossible shape [4294`: shard(`{"a":{"dtype":"U8","shape":[4294967296,4294967296],"data_offsets":[0,0]}}`, ""),
		`"a": unknown dtype`:          shard(`{"a":{"dtype":"F7","shape":[],"data_offsets":[0,0]}}`, ""),
		"over the limit of 4096":      shard(`{"a":{"shape":[`+strings.Repeat("1,", 3000)+`1]}}`, ""),
	}
)

func TestBadShardsNameTheFile(t *testing.T) {
	for want, content := range badShards {
		t.Run(want, func(t *testing.T) {
			_, err := OpenWeights(files{singleName: content}.write(t))
			wantInputError(t, err, singleName, want)
		})
	}
}

func TestShardedWeights(t *testing.T) {
	dir := files{
		IndexName:                  `{"metadata": {"total_size": NaN}, "weight_map": {"a": "1.safetensors", "b": "1.safetensors", "c": "2.safetensors"}}`,
		"1.safetensors":            goodShard,
		"consolidated.safetensors": "not in the index",
	}.write(t)
	// The Hugging Face cache links to files outside the folder.
	blobs := files{"blob": shard(`{"c":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}`, "cccc")}.write(t)
	if err := os.Symlink(filepath.Join(blobs, "blob"), filepath.Join(dir, "2.safetensors")); err != nil {
		t.Fatal(err)
	}
	weights, err := OpenWeights(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer weights.Close()
	var got []string
	for _, tensor := range weights.Tensors() {
		data, err := io.ReadAll(io.NewSectionReader(tensor, 0, 100))
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, tensor.Name+"="+string(data))
	}
	if got := strings.Join(got, " "); got != "a=aaaa b=bbb c=cccc" {
		t.Errorf("read %s", got)
	}
}

func TestBadFolders(t *testing.T) {
	index := func(weightMap string) files {
		return files{IndexName: `{"weight_map": {` + weightMap + `}}`, "1.safetensors": goodShard, "2.safetensors": goodShard}
	}
	for want, folder := range map[string]files{
		"no .safetensors":             {},
		`("pytorch_model.bin")`:       {"pytorch_model.bin": ""},
		"but no " + IndexName:         {"model-00001-of-00002.safetensors": goodShard},
		"no tensors":                  {singleName: shard("{}", "")},
		"names 0 shards":              index(``),
		`"../1.safetensors", which`:   index(`"a": "../1.safetensors"`),
		`"/1.safetensors", which`:     index(`"a": "/1.safetensors"`),
		"not a regular file":          index(`"a": "."`),
		`3.safetensors": file does`:   index(`"a": "3.safetensors"`),
		`"z" in "1.safetensors"`:      index(`"z": "1.safetensors"`),
		`tensor "a" is in both`:       index(`"a": "1.safetensors", "b": "2.safetensors"`),
		"index.json is not valid (in": index(`,`),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := OpenWeights(folder.write(t))
			wantInputError(t, err, want)
		})
	}
}

func FuzzReadShard(f *testing.F) {
	f.Add([]byte(goodShard))
	for _, content := range badShards {
		f.Add([]byte(content[:min(len(content), 200)]))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		tensors, err := readShard(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return
		}
		var data []byte
		for _, tensor := range tensors {
			part, err := io.ReadAll(io.NewSectionReader(tensor, 0, tensor.Size))
			if elements, ok := product(tensor.Shape); err != nil || !ok || elements != tensor.Elements() {
				t.Fatalf("accepted %+v: %v", tensor, err)
			}
			data = append(data, part...)
		}
		if !bytes.Equal(data, file[8+binary.LittleEndian.Uint64(file):]) {
			t.Fatal("the tensors are not exactly the file's data")
		}
	})
}
