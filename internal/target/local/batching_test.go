package local_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/target/local"
)

func card(name string) gpu.Card {
	found, _ := gpu.Lookup(name)
	return found
}

func gpuSpec(name string, args ...string) engine.Spec {
	return engine.Spec{
		Engine: name, ModelPath: "/m", ModelName: "org/model", Args: args, Card: card("h100"), GPUCount: 2,
		MaxBatchSize: 10, BestOf: 8, MaxInputTokens: 1024, MaxOutputTokens: 64,
	}
}

func rendered(t *testing.T, spec engine.Spec) string {
	t.Helper()
	words, err := local.Render(spec)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(words, " ")
}

// The pinned releases' own parsers accept these lines.
func TestEveryCardGetsTheSameSettings(t *testing.T) {
	for name, want := range map[string]string{
		"vllm": "vllm serve /m --host 0.0.0.0 --port 8080 --served-model-name org/model --revision abc --max-model-len 1216 --max-num-seqs 80 " +
			"--max-num-batched-tokens 8192 --gpu-memory-utilization 0.9 --tensor-parallel-size 2 --enable-prefix-caching " +
			"--generation-config vllm --disable-uvicorn-access-log",
		"sglang": "sglang serve --model-path /m --host 0.0.0.0 --port 8080 --served-model-name org/model --revision abc --context-length 1216 " +
			"--max-running-requests 80 --chunked-prefill-size 8192 --mem-fraction-static 0.8 --tp-size 2 " +
			"--sampling-defaults openai --log-level-http warning --enable-metrics",
	} {
		for _, each := range gpu.Catalog() {
			pod, err := engine.InPod(with(gpuSpec(name), func(s *engine.Spec) { s.Card, s.Revision = each, "abc" }))
			if got := strings.Join(pod.Command, " "); err != nil || got != want {
				t.Errorf("%s on %s: %v\n got %s\nwant %s", name, each.Name, err, got, want)
			}
			if !engine.Named(name).Downloads || !strings.Contains(pod.Image, ":v") || strings.Contains(pod.Image, "rocm") != (each.Name == "mi300x") {
				t.Errorf("%s on %s: %+v", name, each.Name, pod)
			}
		}
	}
}

func TestArgumentsFollowTheScenarioAndTheUser(t *testing.T) {
	single := func(s *engine.Spec) { s.BestOf = 1 }
	repeated := func(s *engine.Spec) { s.BestOf, s.PrefixCache = 1, true }
	qwen := func(s *engine.Spec) {
		s.Model = engine.Traits{Family: "Qwen3_5MoeForConditionalGeneration", LinearAttention: true}
	}
	gemma := func(s *engine.Spec) { s.Model.Family = "Gemma4ForConditionalGeneration" }
	mistral := func(s *engine.Spec) { s.Model.Mistral = true }
	for _, c := range []struct {
		spec       engine.Spec
		has, lacks string
	}{
		{with(gpuSpec("vllm"), single), " --no-enable-prefix-caching", " --enable-prefix"},
		{with(gpuSpec("vllm"), repeated), " --enable-prefix-caching", "--no-enable"},
		{with(gpuSpec("sglang"), single), "--disable-radix-cache", "--revision"},
		{with(gpuSpec("sglang"), repeated), "--enable-metrics", "radix"},
		{gpuSpec("vllm", "--disable-prefix-caching"), "--disable-prefix-caching", "enable-prefix"},
		{gpuSpec("vllm", "--max_num_seqs=9000"), "--max-num-batched-tokens 9000", "--max-num-seqs"},
		{gpuSpec("vllm", "--max-num-batched-tokens", "64"), "--max-num-seqs 64", "8192"},
		{gpuSpec("vllm", "--max-model-len", "2k", "--model-impl", "vllm"), "--max-model-len 2k", "1216"},
		{gpuSpec("sglang", "--chunked-prefill-size", "64"), "--max-running-requests 80", "8192"},
		{with(gpuSpec("vllm", "--language-model-only"), qwen), "--prefix-match-unit 16", "hf"},
		{with(with(gpuSpec("vllm"), qwen), single), "--no-enable-prefix-caching", "--prefix-match-unit"},
		{with(gpuSpec("vllm", "--prefix-match-unit=32"), qwen), "unit=32", "unit 16"},
		{with(gpuSpec("vllm"), gemma), " --enable-prefix-caching", "--prefix-match-unit"},
		{with(gpuSpec("sglang", "--language-model-only", "--tp", "2"), qwen), "--tp 2", "--language-model-only"},
		{with(gpuSpec("sglang", "--language-model-only"), gemma), "--language-model-only", "--prefix-match-unit"},
		{with(gpuSpec("vllm"), mistral), "--tokenizer-mode hf --config-format hf --load-format hf", "mistral"},
		{with(gpuSpec("vllm", "--tokenizer-mode", "mistral"), mistral), "--tokenizer-mode mistral", "hf"},
		{gpuSpec("vllm", "-pp", "2"), "--tensor-parallel-size 1", "size 2"},
		{gpuSpec("vllm", `--hf-overrides={"a": 1}`), `{"a": 1}`, "{model}"},
		{gpuSpec("sglang", "--tp", "2", "--mem-frac=0.7"), "--tp 2", "-static"},
		{with(gpuSpec("vllm", "-tp", "4"), func(s *engine.Spec) { s.Card, s.GPUCount = gpu.Card{}, 0 }), "-tp 4", "--tensor"},
		{with(gpuSpec("vllm"), func(s *engine.Spec) { s.ModelContext = 1100 }), "--max-model-len 1100", "1216"},
		{with(gpuSpec("vllm"), func(s *engine.Spec) { s.Launcher = []string{".venv/bin/vllm"} }), ".venv/bin/vllm serve /m --host 127.0.0.1", "serve serve"},
	} {
		if got := rendered(t, c.spec); !strings.Contains(got, c.has) || strings.Contains(got, c.lacks) {
			t.Errorf("want %q and no %q in: %s", c.has, c.lacks, got)
		}
	}
}

func TestArgumentsThatWouldFalsifyARunAreRefused(t *testing.T) {
	launcher := func(words ...string) engine.Spec {
		return with(gpuSpec("vllm"), func(s *engine.Spec) { s.Launcher = words })
	}
	for want, spec := range map[string]engine.Spec{
		"remove --port":                gpuSpec("vllm", "--port=1"),
		"remove --served_model_name":   gpuSpec("vllm", "--served_model_name", "x"),
		"remove --model ":              gpuSpec("sglang", "--model", "other"),
		"remove --config":              gpuSpec("sglang", "--config", "a.yaml"),
		"remove --allow-auto-truncate": gpuSpec("sglang", "--allow-auto-truncate"),
		"random weights":               gpuSpec("vllm", "--load-format=dummy"),
		"is 1K, and a request needs":   gpuSpec("vllm", "--max-model-len", "1K"),
		"over 4 GPUs":                  gpuSpec("vllm", "-tp", "2", "-dp", "2"),
		"over 1 GPUs":                  gpuSpec("sglang", "--tp=1"),
		`-pp in deploy.args is "0"`:    gpuSpec("vllm", "-pp", "0"),
		`is "90": give a share`:        gpuSpec("vllm", "--gpu-memory-utilization", "90"),
		"one word to an item":          gpuSpec("vllm", "--max-num-seqs 4"),
		"is above --max-num-batched":   gpuSpec("vllm", "--max-num-seqs=1024", "--max-num-batched-tokens=512"),
		"must be flags":                gpuSpec("vllm", "other/model"),
		"remove CUDA_VISIBLE_DEVICES":  with(gpuSpec("vllm"), func(s *engine.Spec) { s.Env = map[string]string{"CUDA_VISIBLE_DEVICES": "0"} }),
		"no GPU is named":              llamaSpec("--device", "{gpus}"),
		"names no image":               launcher("docker", "run"),
		"remove -d and -t":             launcher("docker", "run", "-it", "image"),
	} {
		if _, err := local.Render(spec); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := engine.InPod(launcher("docker", "run", "image"))
	wantError(t, err, "deploy.kubernetes.image")
	_, err = engine.InPod(launcher("run-on", "{gpus}"))
	wantError(t, err, "only for target local")
}

func TestTheOtherEnginesInAPod(t *testing.T) {
	for want, spec := range map[string]engine.Spec{
		"llama-server --model /mnt/m.gguf --host 0.0.0.0 --port 8080 ": llamaSpec(),
		"serve 0.0.0.0:8080 /mnt/m.gguf":                               commandSpec(t, "serve", "{host}:{port}", "{model}"),
	} {
		spec.ModelPath = "/mnt/m.gguf"
		pod, err := engine.InPod(spec)
		if err != nil || !strings.HasPrefix(strings.Join(pod.Command, " "), want) || engine.Named(spec.Engine).Downloads || pod.Image != "" || pod.HealthPath != "/health" {
			t.Errorf("%+v, %v; want %s", pod, err, want)
		}
	}
}

func TestDemandFollowsTheArguments(t *testing.T) {
	for _, c := range []struct {
		spec engine.Spec
		want gpu.Demand
	}{
		{gpuSpec("vllm"), gpu.Demand{Cards: 2, Stages: 1, BatchSize: 10, MemoryFraction: 0.9, KVBytes: 2}},
		{gpuSpec("llamacpp"), gpu.Demand{Cards: 2, BatchSize: 10, MemoryFraction: 1, KVBytes: 2}},
		{gpuSpec("sglang", "--disable-radix-cache"),
			gpu.Demand{Cards: 2, Stages: 1, BatchSize: 10, MemoryFraction: 0.8, KVBytes: 2, WorkspaceOutside: true, SeparatePrompts: true, StateSlots: 1}},
		{gpuSpec("sglang", "--mamba-full-memory-ratio", "3", "--pp-size", "2"),
			gpu.Demand{Cards: 2, Stages: 2, BatchSize: 10, MemoryFraction: 0.8, KVBytes: 2, WorkspaceOutside: true, StateSlots: 5, StateShare: 0.75}},
		{gpuSpec("vllm", "-q", "fp8", "--kv-cache-dtype=fp8", "--gpu-memory-utilization", "0.95", "-dp", "2"),
			gpu.Demand{Cards: 1, Stages: 1, BatchSize: 5, MemoryFraction: 0.95, KVBytes: 1, Quantization: "fp8"}},
	} {
		c.want.BestOf, c.want.InputTokens, c.want.OutputTokens = 8, 1024, 64
		if got := engine.Demand(c.spec); got != c.want {
			t.Errorf("%s %v: %+v, want %+v", c.spec.Engine, c.spec.Args, got, c.want)
		}
	}
}

// playEngine is a script that saves its arguments and environment, and then is the test's server.
func playEngine(t *testing.T, path string) {
	t.Helper()
	script := `#!/bin/sh
if [ "$1" = rm ]; then echo "$@" >>removed; exit 1; fi
echo "$@" >arguments; env >environment
while [ "$1" != --port ]; do shift; done
exec "` + self(t) + `" play-server engine "$2"
`
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(script), 0o700)); err != nil {
		t.Fatal(err)
	}
}

func TestAnEngineInAVirtualEnvironment(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "0,1,2")
	t.Setenv("VLLM_FORGOTTEN", "1")
	t.Setenv("SGLANG_FORGOTTEN", "1")
	for _, engine := range []string{"vllm", "sglang"} {
		spec := gpuSpec(engine)
		spec.Dir, spec.Launcher, spec.Devices = t.TempDir(), []string{"venv/bin/" + engine}, []string{"GPU-a", "GPU-b"}
		playEngine(t, filepath.Join(spec.Dir, spec.Launcher[0]))
		if err := os.WriteFile(filepath.Join(spec.Dir, "venv", "pyvenv.cfg"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if got := start(t, spec).EngineVersion(); got != "7.7" {
			t.Errorf("%s has the version %q", engine, got)
		}
		env := strings.Split(noted(t, spec.Dir, "environment"), "\n")
		if !slices.Contains(env, "CUDA_VISIBLE_DEVICES=GPU-a,GPU-b") || slices.Contains(env, strings.ToUpper(engine)+"_FORGOTTEN=1") ||
			!slices.Contains(env, "PATH="+filepath.Join(spec.Dir, "venv", "bin")+":"+os.Getenv("PATH")) {
			t.Errorf("%s lacks its cards or its PATH, or inherited a setting", engine)
		}
		spec.MaxInputTokens = 4096
		_, err := local.Start(t.Context(), spec, nil)
		wantError(t, err, "4096 tokens of context", "needs 4160")
	}
}

func TestTheDriverMustSuitTheEnginesCUDA(t *testing.T) {
	for _, c := range []struct{ torch, driver, want string }{
		{"", "570.86.15", "CUDA 13, which needs NVIDIA driver 580"}, {"", "580.65.06", ""}, {"", "", ""},
		{"cuda: Optional[str] = '12.9'", "570.86.15", ""}, {"cuda = '12.1'", "470.57", "driver 525"}, {"cuda = None", "470.57", ""},
	} {
		spec := gpuSpec("vllm")
		spec.Dir, spec.Launcher = t.TempDir(), []string{"venv/bin/vllm"}
		playEngine(t, filepath.Join(spec.Dir, spec.Launcher[0]))
		if torch := filepath.Join(spec.Dir, "venv/lib/python3.12/site-packages/torch"); c.torch != "" {
			if err := errors.Join(os.MkdirAll(torch, 0o700), os.WriteFile(torch+"/version.py", []byte("debug = False\n"+c.torch), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		if err := local.CheckDriver(spec, c.driver); c.want != "" {
			wantError(t, err, c.want)
		} else if err != nil {
			t.Errorf("%+v: %v", c, err)
		}
	}
	for image, refused := range map[string]bool{"lmsysorg/sglang:v1.0.1": true, "lmsysorg/sglang:v1.0.1-cu129": false} {
		if err := local.CheckDriver(engine.Spec{Engine: "sglang", Launcher: []string{"docker", "run", image}}, "570.1"); (err != nil) != refused {
			t.Errorf("%s: %v", image, err)
		}
	}
}
