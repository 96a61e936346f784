package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/failure"
)

func FuzzConfigAndIndexAreReadOrRefused(f *testing.F) {
	f.Add(`{"architectures":["A"],"time_step_limit":[0,Infinity],"text_config":{"max_position_embeddings":8},"quantization_config":{"bits":4}}`)
	f.Add(`{"weight_map":{"a":"model-1.safetensors","b":"../model-2.safetensors"}}`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		path := filepath.Join(dir, "config.json")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		config, configErr := ReadConfig(dir)
		shards, _, indexErr := readIndex(path)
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
