package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/failure"
)

func checkAgainstWholeIndex(t *testing.T, path string, index directory) {
	t.Helper()
	want, err := readWholeIndex(path)
	if err != nil || len(want) != len(index) {
		t.Fatalf("streaming gave %d tensors, and encoding/json %d and the error %v", len(index), len(want), err)
	}
	for name, shard := range want {
		if got := index[hashName(name)].listed.Value(); got != shard {
			t.Errorf("tensor %q is in %q, not %q", name, shard, got)
		}
	}
}

func FuzzConfigAndIndexAreReadOrRefused(f *testing.F) {
	f.Add(`{"architectures":["A"],"time_step_limit":[0,Infinity],"text_config":{"max_position_embeddings":8},"quantization_config":{"bits":4}}`)
	f.Add(`{"weight_map":{"a":"model-1.safetensors","b":"../model-2.safetensors"}}`)
	f.Add(`{"metadata":{"total_size":NaN},"weight_map":{"a":"1.safetensors"}}`)
	f.Add(`{"Weight_Map":{"a":"1","\u0061":"2","b":"1"},"metadata":{"weight_map":{"c":"3"}}}`)
	f.Add(`{"weight_map":{"a":"1"},"weight_map":null}`)
	f.Add(`{"weight_map":{"a":"1"}} {}`)
	f.Add(`{"weight_map":{"a":"1",}}`)
	f.Add(`{"weight_map":{"a":"1"}`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		path := filepath.Join(dir, "config.json")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		config, configErr := ReadConfig(dir)
		shards, index, indexErr := readIndex(path)
		if indexErr == nil {
			checkAgainstWholeIndex(t, path, index)
		}
		for _, err := range []error{configErr, indexErr} {
			if err != nil && !errors.Is(err, failure.ErrInput) {
				t.Errorf("not marked as bad input: %v", err)
			}
		}
		if config.ContextLength < 0 {
			t.Errorf("accepted %+v", config)
		}
		for _, shard := range shards {
			if !filepath.IsLocal(shard) {
				t.Errorf("accepted the shard %q", shard)
			}
		}
	})
}
