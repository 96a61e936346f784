package gpu_test

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/servebench/servebench/gpu"
)

// counted is a config with what transformers 5 builds from it on the meta device: all its
// parameters, and for some those in matrices that internal/weights/quantize does not leave alone.
type counted struct {
	Parameters, Quantized float64
	Config                json.RawMessage
}

func countedModels(t testing.TB) map[string]counted {
	t.Helper()
	var models map[string]counted
	content, err := os.ReadFile("testdata/models.json")
	if err == nil {
		err = json.Unmarshal(content, &models)
	}
	if err != nil {
		t.Fatal(err)
	}
	return models
}

// model puts further keys before those of a counted config.
func model(t *testing.T, name string, keys ...string) gpu.Model {
	t.Helper()
	config := "{" + strings.Join(append(keys, string(countedModels(t)[name].Config[1:])), ",")
	parsed, err := gpu.ParseModel([]byte(config))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func card(name string) gpu.Card {
	found, _ := gpu.Lookup(name)
	return found
}

func TestWeightsMatchTransformers(t *testing.T) {
	for name, want := range countedModels(t) {
		parsed, kept := model(t, name), 2*(want.Parameters-want.Quantized)
		if got := float64(parsed.Parameters()); math.Abs(got/want.Parameters-1) > 0.005 {
			t.Errorf("%s has %.0f parameters, want %.0f", name, got, want.Parameters)
		}
		if want.Quantized == 0 {
			continue
		}
		// int4 adds a 16-bit scale to each 128 weights.
		for mode, bytes := range map[string]float64{"": 2, "fp8": 1, "fp8-block": 1, "int8": 1, "int4": 0.5 + 2.0/128} {
			got, want := float64(parsed.Fit(card("h100"), gpu.Demand{Quantization: mode}).WeightBytes), kept+bytes*want.Quantized
			if math.Abs(got/want-1) > 0.012 {
				t.Errorf("%s in %q takes %.0f bytes, want %.0f", name, mode, got, want)
			}
		}
	}
}

func TestCacheOfOneRequest(t *testing.T) {
	// 30 layers of 32 heads of 128 x 128 in f32, and 3 inputs of 8,192 channels in bf16.
	const qwenState = 30 * (32*128*128*4 + 3*8192*2)
	for name, c := range map[string]struct {
		model  string
		demand gpu.Demand
		want   int64
	}{
		"dense":            {"mistral-24b", gpu.Demand{InputTokens: 1024, OutputTokens: 64}, 163840 * 1088},
		"shared prompt":    {"mistral-24b", gpu.Demand{InputTokens: 1024, OutputTokens: 64, BestOf: 8}, 163840 * (1024 + 8*64)},
		"separate prompts": {"mistral-24b", gpu.Demand{InputTokens: 1024, OutputTokens: 64, BestOf: 8, SeparatePrompts: true}, 163840 * 8 * 1088},
		"8-bit cache":      {"mistral-24b", gpu.Demand{InputTokens: 1024, OutputTokens: 64, KVBytes: 1}, 81920 * 1088},
		"heads shared out": {"mistral-24b", gpu.Demand{InputTokens: 1024, OutputTokens: 64, Cards: 8}, 163840 * 1088},
		"linear":           {"qwen-35b-moe", gpu.Demand{InputTokens: 2048, OutputTokens: 80, BestOf: 16}, 20480*(2048+16*80) + 16*qwenState},
		"heads copied":     {"qwen-35b-moe", gpu.Demand{InputTokens: 2048, OutputTokens: 80, Cards: 8}, 4*20480*2128 + qwenState},
		"within a window":  {"gemma-31b", gpu.Demand{InputTokens: 100, OutputTokens: 20}, (81920 + 819200) * 120},
		"past a window":    {"gemma-31b", gpu.Demand{InputTokens: 2048, OutputTokens: 80}, 81920*2128 + 819200*1024},
		"replies slide":    {"gemma-31b", gpu.Demand{InputTokens: 10, OutputTokens: 2000, BestOf: 2}, 81920*4010 + 819200*2048},
		"latent, copied":   {"deepseek-v3", gpu.Demand{InputTokens: 99, OutputTokens: 1, Cards: 8}, 8 * 100 * 61 * (512 + 64) * 2},
	} {
		if got := model(t, c.model).Fit(card("h100"), c.demand).KVBytesPerRequest; got != c.want {
			t.Errorf("%s: %d bytes, want %d", name, got, c.want)
		}
	}
}

func TestSizesSavedByLayer(t *testing.T) {
	parsed, err := gpu.ParseModel([]byte(`{"model_type":"gemma4_text","hidden_size":8,"intermediate_size":8,"vocab_size":8,"num_hidden_layers":1,
		"num_attention_heads":16,"layer_types":["full_attention"],"per_layer_config":{"00":{"head_dim":100,"num_key_value_heads":4}}}`))
	if got := parsed.Fit(card("h100"), gpu.Demand{InputTokens: 9, OutputTokens: 1}).KVBytesPerRequest; err != nil || got != 10*2*4*100*2 {
		t.Error(got, err)
	}
}

func TestTheSetUpsOfThePages(t *testing.T) {
	mistral := gpu.Demand{Quantization: "fp8", BestOf: 8, InputTokens: 1024, OutputTokens: 64}
	qwen := gpu.Demand{Quantization: "fp8", BestOf: 16, InputTokens: 2048, OutputTokens: 80}
	gemma := gpu.Demand{BestOf: 8, InputTokens: 2048, OutputTokens: 80}
	for _, c := range []struct {
		model, card string
		demand      gpu.Demand
		batch       int
		weightOnly  bool
	}{
		{"mistral-24b", "a6000", mistral, 5, true}, {"mistral-24b", "a100", mistral, 10, true}, {"mistral-24b", "l40s", mistral, 5, false},
		{"qwen-35b-moe", "h100", qwen, 16, false}, {"qwen-35b-moe", "mi300x", qwen, 16, false},
		{"gemma-31b", "a100", gemma, 6, false}, {"gemma-31b", "h100", gemma, 6, false},
	} {
		c.demand.BatchSize = c.batch
		fit := model(t, c.model).Fit(card(c.card), c.demand)
		if !fit.Fits || fit.Problem != "" || fit.LargestBatch < c.batch ||
			(len(fit.Notes) > 0) != c.weightOnly || c.weightOnly && !strings.Contains(fit.Notes[0], "weight-only") {
			t.Errorf("%s on %s: %+v", c.model, c.card, fit)
		}
	}
}

func TestLargestBatch(t *testing.T) {
	// Half of 80 GiB less 30 GiB of weights holds 64 requests of 160 MiB, and 55 after 1.3 GiB of workspace.
	demand := gpu.Demand{WeightBytes: 30 << 30, MemoryFraction: 0.5, InputTokens: 1000, OutputTokens: 24}
	for outside, want := range map[bool]int{true: 64, false: 55} {
		demand.WorkspaceOutside = outside
		if got := model(t, "mistral-24b").Fit(card("a100"), demand).LargestBatch; got != want {
			t.Errorf("workspace outside %v: %d, want %d", outside, got, want)
		}
	}
}

func TestKVTokens(t *testing.T) {
	demand := gpu.Demand{WeightBytes: 30 << 30, MemoryFraction: 0.5, WorkspaceOutside: true, InputTokens: 3000, OutputTokens: 1096}
	// Past its window of 1,024, a token takes a quarter of its room in Gemma's sliding layers.
	for name, want := range map[string]int64{"mistral-24b": 10 << 30 / 163840, "gemma-31b": 10 << 30 / (81920 + 819200/4)} {
		if got := model(t, name).Fit(card("a100"), demand).KVTokens; got != want {
			t.Errorf("%s: %d tokens, want %d", name, got, want)
		}
	}
}

func TestAPipelineSharesOutALatentCache(t *testing.T) {
	fit := model(t, "deepseek-v3").Fit(card("h100"), gpu.Demand{InputTokens: 99, Cards: 16, Stages: 2})
	if want := int64(8 * 100 * 61 * (512 + 64) * 2); fit.KVBytesPerRequest != want {
		t.Errorf("%d bytes, want %d", fit.KVBytesPerRequest, want)
	}
}

func TestALenientFitRefusesOnlyWhatIsSure(t *testing.T) {
	for weights, want := range map[int64][2]bool{69: {true, true}, 71: {false, true}, 72: {false, false}} {
		demand := gpu.Demand{WeightBytes: weights << 30}
		strict := model(t, "mistral-24b").Fit(card("a100"), demand)
		demand.Lenient = true
		lenient := model(t, "mistral-24b").Fit(card("a100"), demand)
		if [2]bool{strict.Fits, lenient.Fits} != want || (len(lenient.Notes) > 0) != (strict.Fits != lenient.Fits) || strict.Fits && strict.KVTokens != lenient.KVTokens {
			t.Errorf("%d GiB: %+v, and leniently %+v", weights, strict, lenient)
		}
	}
}

func TestWhatIsSaid(t *testing.T) {
	for _, c := range []struct {
		model, card string
		demand      gpu.Demand
		fits        bool
		want        string
	}{
		{"mistral-24b", "a6000", gpu.Demand{}, false, "43.9 GiB and one request's cache 0 MiB, and 1 x a6000 has 41.8 GiB for them: it would fit with quantize mode fp8, or on 2 x a6000, or on 1 x a100, or on 1 x h100"},
		{"mixtral", "a6000", gpu.Demand{Quantization: "fp8"}, false, "mode int4"},
		{"deepseek-v3", "a6000", gpu.Demand{}, false, "no single change"},
		{"llama", "a6000", gpu.Demand{InputTokens: 1 << 40, OutputTokens: 1 << 40, BestOf: 1 << 40}, false, "fewer tokens"},
		{"llama", "a100", gpu.Demand{InputTokens: 4096}, true, "context is 2048"},
		{"llama", "a100", gpu.Demand{Cards: 3}, false, "attention heads (32) among 3 GPUs: it would work on 1 x a100, or on 2 x a100"},
		{"llama", "a100", gpu.Demand{InputTokens: 2000, BatchSize: 100}, true, "wait or are preempted"},
		{"qwen-35b-moe", "a6000", gpu.Demand{Quantization: "fp8", BestOf: 16, BatchSize: 64}, true, "refuse to start"},
		{"llama", "mi300x", gpu.Demand{Quantization: "int8"}, true, "AMD"},
		{"llama", "mi300x", gpu.Demand{Quantization: "int4"}, true, "Marlin"},
		{"mixtral", "a6000", gpu.Demand{Quantization: "command"}, true, "4 bits are assumed"},
	} {
		fit := model(t, c.model).Fit(card(c.card), c.demand)
		if said := fit.Problem + strings.Join(fit.Notes, "\n"); fit.Fits != c.fits || !strings.Contains(said, c.want) {
			t.Errorf("%s on %s: fits %v, and says %q; want %q", c.model, c.card, fit.Fits, said, c.want)
		}
	}
}

func TestSplitsThatTheEngineRefuses(t *testing.T) {
	const experts = `"model_type":"qwen3_moe","hidden_size":1024,"moe_intermediate_size":768,"num_experts":16,"num_experts_per_tok":2,"num_hidden_layers":4,
		"num_attention_heads":32,"num_key_value_heads":4,"head_dim":128,"vocab_size":1000,"rope_theta":Infinity}`
	const blocks = `"quantization_config":{"quant_method":"compressed-tensors","config_groups":{"g":{"weights":{"num_bits":8,"type":"float","block_structure":[128,128]}}}},`
	for _, c := range []struct {
		keys   string
		demand gpu.Demand
		want   string
	}{
		{"", gpu.Demand{Cards: 4, Quantization: "fp8-block"}, "each gets 192 of an expert's width (768), which breaks the quantized weights' blocks of 128: " +
			"it would work on 1 x h100, or on 2 x h100, or with quantize mode fp8, or with expert parallelism"},
		{"", gpu.Demand{Cards: 8, Quantization: "int4"}, "each gets 96"},
		{blocks, gpu.Demand{Cards: 4}, "on 2 x h100, or with expert"},
		{"", gpu.Demand{Cards: 6}, "among 6 GPUs"},
		{"", gpu.Demand{Cards: 4, Quantization: "fp8"}, ""},
		{"", gpu.Demand{Cards: 4, Quantization: "fp8-block", ExpertParallel: true}, ""},
		{"", gpu.Demand{Cards: 6, Stages: 3, Quantization: "fp8-block"}, ""},
		{`"quantization_config":{"quant_method":"fp8","weight_block_size":[128,128]},`, gpu.Demand{Cards: 4}, ""},
	} {
		parsed, err := gpu.ParseModel([]byte("{" + c.keys + experts))
		if fit := parsed.Fit(card("h100"), c.demand); err != nil || fit.Fits != (c.want == "") || !strings.Contains(fit.Problem, c.want) {
			t.Errorf("%+v: %v, %q; want %q", c.demand, err, fit.Problem, c.want)
		}
	}
}

func TestSGLangsStateSlotsBoundTheBatch(t *testing.T) {
	// 80% of 80 GiB less 35 of weights leaves 29 GiB. The states get 0.9/1.9 of it, which is 229 of 61.4 MiB, and a reply takes 5.
	fit := model(t, "qwen-35b-moe").Fit(card("a100"), gpu.Demand{
		WeightBytes: 35 << 30, MemoryFraction: 0.8, WorkspaceOutside: true, StateSlots: 5, StateShare: 0.9 / 1.9, BatchSize: 256, InputTokens: 2048,
	})
	if fit.LargestBatch != 45 || !strings.Contains(strings.Join(fit.Notes, ""), "SGLang keeps 5 states") {
		t.Errorf("%+v", fit)
	}
}

func TestAnL40SHas45GiB(t *testing.T) {
	// 90% of 48 GiB would hold these weights and the workspace.
	if fit := model(t, "llama").Fit(card("l40s"), gpu.Demand{WeightBytes: 40 << 30}); fit.Fits {
		t.Errorf("%+v", fit)
	}
}

func TestAQuantizedCheckpointKeepsItsFormat(t *testing.T) {
	for config, mode := range map[string]string{
		`{"quant_method":"fp8"}`: "fp8", `{"quant_method":"awq","bits":4}`: "int4", `{"quant_method":"gptq","bits":8}`: "int8",
		`{"quant_method":"compressed-tensors","config_groups":{"g":{"weights":{"num_bits":8,"type":"float"}}}}`: "fp8",
	} {
		got := model(t, "llama", `"quantization_config":`+config).Fit(card("a100"), gpu.Demand{Quantization: "none"})
		want := model(t, "llama").Fit(card("a100"), gpu.Demand{Quantization: mode})
		if got.WeightBytes != want.WeightBytes || len(got.Notes) != len(want.Notes) {
			t.Errorf("%s: %+v, want %+v", config, got, want)
		}
	}
	// gpt-oss-120b is made to run on one 80 GB card.
	if fit := model(t, "gpt-oss", `"quantization_config":{"quant_method":"mxfp4"}`).Fit(card("h100"), gpu.Demand{InputTokens: 8192}); !fit.Fits {
		t.Error(fit.Problem)
	}
}

func TestUnreadableConfigs(t *testing.T) {
	const sizes = `{"model_type":"llama","hidden_size":8,"intermediate_size":8,"vocab_size":8,"num_attention_heads":1,`
	for config, want := range map[string]string{
		``: "end of JSON", `[]`: "array", `{"model_type":"mamba"}`: `"mamba" is not known`, `{"model_type":"llama"}`: "no num_hidden_layers",
		sizes + `"num_hidden_layers":-1}`: "num_hidden_layers is -1", sizes + `"num_hidden_layers":5000}`: "over 1024 layers",
		sizes + `"num_hidden_layers":2,"layer_types":["full_attention"]}`: "1 layer_types",
		sizes + `"num_hidden_layers":1,"layer_types":["mamba"]}`:          `layer type "mamba"`,
		`{"model_type":"nemotron_h","intermediate_size":[1,2]}`:           `"nemotron_h" is not known`, `{"model_type":"bert"}`: `"bert"`, `{"model_type":"t5"}`: `"t5"`,
		sizes + `"num_hidden_layers":[1]}`:                                             "num_hidden_layers",
		sizes + `"num_hidden_layers":1,"mamba_d_state":128}`:                           `"mamba_d_state"`,
		sizes + `"num_hidden_layers":1,"block_configs":[{}]}`:                          `"block_configs"`,
		sizes + `"num_hidden_layers":1,"moe_layer_freq":2}`:                            `"moe_layer_freq"`,
		sizes + `"num_hidden_layers":1,"attn_type_list":[0]}`:                          `"attn_type_list"`,
		sizes + `"num_hidden_layers":1,"is_encoder_decoder":true}`:                     `"is_encoder_decoder"`,
		sizes + `"num_hidden_layers":1,"use_bidirectional_attention":true}`:            `"use_bidirectional_attention"`,
		sizes + `"num_hidden_layers":1,"num_experts":8}`:                               "no num_experts_per_tok",
		sizes + `"num_hidden_layers":1,"quantization_config":{"ignore":["re:(?!a)"]}}`: "(?!a)",
		`{"text_config":` + sizes + `"num_hidden_layers":1,"zero_expert_num":4}}`:      `"zero_expert_num"`,
	} {
		if _, err := gpu.ParseModel([]byte(config)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", config, err, want)
		}
	}
}

func FuzzFit(f *testing.F) {
	for _, m := range countedModels(f) {
		f.Add([]byte(m.Config), 2, 1024)
	}
	f.Fuzz(func(t *testing.T, config []byte, cards, tokens int) {
		parsed, _ := gpu.ParseModel(config)
		fit := parsed.Fit(card("a100"), gpu.Demand{Cards: cards, InputTokens: tokens})
		if fit.WeightBytes < 0 || fit.KVBytesPerRequest < 0 || fit.Fits != (fit.LargestBatch > 0) || fit.Fits != (fit.Problem == "") {
			t.Errorf("%+v", fit)
		}
	})
}
