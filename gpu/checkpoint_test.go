package gpu_test

import (
	"math"
	"testing"

	"github.com/servebench/servebench/gpu"
)

func TestACheckpointsMatricesHaveTheirOwnFormats(t *testing.T) {
	// In each of two layers: attention, a shared expert, 8 routed experts, and a router that stays at 16 bits.
	const (
		config = `,"model_type":"glm4_moe","hidden_size":128,"num_attention_heads":1,"moe_intermediate_size":256,"n_routed_experts":8,"n_shared_experts":1,
			"num_experts_per_tok":2,"num_hidden_layers":2,"vocab_size":8}`
		attention, shared, experts, router = 2 * 4 * 128 * 128, 2 * 3 * 128 * 256, 2 * 8 * 3 * 128 * 256, 2 * 8 * 128

		int4  = `"weights":{"num_bits":4,"type":"int","group_size":32}`
		fp8   = `"weights":{"num_bits":8,"type":"float"},"input_activations":{"num_bits":8}`
		nvfp4 = `"weights":{"num_bits":4,"type":"float","group_size":16},"input_activations":{"num_bits":4}`
	)
	for _, c := range []struct {
		keys, format, dense, expert string
		bits                        [3]float64
		narrowCache                 bool
	}{
		{`"quant_method":"fp8","weight_block_size":[128,128],"modules_to_not_convert":["gate","lm_head"]`, "fp8", "fp8", "fp8", [3]float64{8, 8, 8}, false},
		{`"quant_method":"awq","bits":4,"group_size":64,"modules_to_not_convert":["self_attn"]`, "int4", "", "", [3]float64{16, 4.25, 4.25}, false},
		{`"quant_method":"gptq","bits":8`, "int8", "", "", [3]float64{8, 8, 8}, false},
		{`"quant_method":"mxfp4"`, "mxfp4", "", "", [3]float64{16, 16, 4.25}, false},
		{`"quant_method":"modelopt","quant_algo":"FP8","kv_cache_scheme":"FP8"`, "fp8", "fp8", "fp8", [3]float64{8, 8, 8}, true},
		{`"config_groups":{"g":{` + int4 + `}},"ignore":["re:.*self_attn.*","re:.*shared_experts.*","re:.*mlp\\.(up|down)_proj.*"]`, "int4", "", "", [3]float64{16, 16, 4.5}, false},
		{`"config_groups":{"g":{` + fp8 + `}},"ignore":["re:.*mlp.gate$"],"kv_cache_scheme":{"num_bits":8}`, "fp8", "fp8", "fp8", [3]float64{8, 8, 8}, true},
		{`"config_groups":{"g":{"weights":{"num_bits":8,"type":"float"},"input_activations":null}}`, "fp8", "", "", [3]float64{8, 8, 8}, false},
		{`"config_groups":{"g":{` + nvfp4 + `}},"ignore":["model.layers.1.self_attn*","*.shared_experts.*","mtp.layers.0*"]`, "nvfp4", "", "", [3]float64{(16 + 4.5) / 2, 16, 4.5}, false},
		{`"config_groups":{"a":{` + fp8 + `,"targets":["Linear"]},"b":{` + int4 + `,"targets":["re:.*\\.experts\\."]}}`, "int4", "fp8", "", [3]float64{8, 8, 4.5}, false},
	} {
		parsed, err := gpu.ParseModel([]byte(`{"quantization_config":{` + c.keys + "}" + config))
		s, cached := parsed.Shape(""), parsed.Fit(card("h100"), gpu.Demand{KVBytes: 2}).KVBytesPerRequest
		dense, expert := (attention*c.bits[0]+shared*c.bits[1])/8+2*router, experts*c.bits[2]/8
		if err != nil || math.Abs(s.Dense.Bytes-dense)+math.Abs(s.Expert.Bytes-expert) > 1 || s.Format != c.format || s.Dense.Arithmetic != c.dense ||
			s.Expert.Arithmetic != c.expert || s.NarrowCache != c.narrowCache || (cached == 2*2*2*128) != c.narrowCache {
			t.Errorf("%s: %+v, %v; want %.0f and %.0f bytes", c.keys, s, err, dense, expert)
		}
	}
}
