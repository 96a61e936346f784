package weights

import (
	"os"
	"path/filepath"
	"testing"
)

func TestALayoutTakesModelOptsOwnFile(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"config.json":          `{"model_type":"llama","hidden_size":8,"intermediate_size":8,"vocab_size":8,"num_attention_heads":1,"num_hidden_layers":1}`,
		"hf_quant_config.json": `{"quantization":{"quant_algo":"FP8","kv_cache_quant_algo":"FP8","exclude_modules":["lm_head"]}}`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	layout, err := ReadLayout(dir)
	if err != nil {
		t.Fatal(err)
	}
	if shape := layout.Shape(""); shape.Dense.Arithmetic != "fp8" || !shape.NarrowCache {
		t.Errorf("%+v", shape)
	}
}
