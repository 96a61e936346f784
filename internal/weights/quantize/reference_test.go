package quantize

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/hub"
)

var update = flag.Bool("update", false, "remake testdata/llmcompressor.json with the Python that BENCH_PYTHON names")

// reference is what testdata/make_digests.py writes.
type reference struct {
	// Digests holds each tensor's, by family and scheme.
	Digests map[string]map[string]string `json:"digests"`
	Configs map[string]object            `json:"configs"`
}

func python(t *testing.T, script string, input any) []byte {
	t.Helper()
	program := os.Getenv("BENCH_PYTHON")
	if program == "" {
		t.Skip("set BENCH_PYTHON to a Python that has llmcompressor")
	}
	command := exec.CommandContext(t.Context(), program, filepath.Join("testdata", script), string(marshal(t, input)))
	var log strings.Builder
	command.Stderr = &log
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, log.String()[max(log.Len()-1500, 0):])
	}
	return output
}

func digests(t *testing.T, dir string) map[string]string {
	t.Helper()
	weights, err := checkpoint.OpenWeights(dir)
	must(t, err)
	defer weights.Close()
	found := map[string]string{}
	for _, tensor := range weights.Tensors() {
		data := make([]byte, tensor.Size)
		_, err := tensor.ReadAt(data, 0)
		must(t, err)
		found[tensor.Name] = fmt.Sprintf("%s %s %.8x", tensor.DType, marshal(t, tensor.Shape), sha256.Sum256(data))
	}
	return found
}

func TestEveryTensorEqualsLLMCompressors(t *testing.T) {
	useEmptyCache(t)
	type run struct {
		Source, Scheme, Mode string
		Ignore               []string
	}
	runs := map[string]run{}
	for name, f := range map[string]family{
		"bf16": mistral(checkpoint.BF16), "f16": mistral(checkpoint.F16), "f32": mistral(checkpoint.F32),
		"ragged": ragged(), "qwen": qwenMoE(), "gemma": gemma(),
	} {
		source := f.write(t)
		for _, s := range schemes {
			if name != "ragged" || s.mode != "int4" {
				runs[name+" "+s.name] = run{source, s.name, s.mode, f.ignore}
			}
		}
	}
	if *update {
		must(t, os.WriteFile("testdata/llmcompressor.json", python(t, "make_digests.py", runs), 0o644))
	}
	var want reference
	readTestdata(t, "llmcompressor.json", &want)
	for name, r := range runs {
		result := convert(t, r.Source, r.Mode)
		if diff := cmp.Diff(want.Digests[name], digests(t, result.Path)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		if !strings.HasPrefix(name, "bf16") {
			continue
		}
		var config struct {
			Quantization object `json:"quantization_config"`
		}
		must(t, checkpoint.ReadJSON(filepath.Join(result.Path, configName), &config))
		if diff := cmp.Diff(want.Configs[r.Scheme], config.Quantization); diff != "" {
			t.Errorf("config of %s:\n%s", name, diff)
		}
	}
}

func TestPerplexityOfTheRealModelInTransformers(t *testing.T) {
	if os.Getenv("BENCH_PYTHON") == "" {
		t.Skip("set BENCH_PYTHON to a Python that has llmcompressor")
	}
	client, err := hub.FromEnvironment()
	must(t, err)
	snapshot, err := client.Resolve(t.Context(), testbed.RealModel, "")
	must(t, err)
	must(t, snapshot.Fetch(t.Context(), nil))
	useEmptyCache(t)
	folders := map[string]string{"source": snapshot.Dir}
	for mode, ignore := range map[string][]string{
		"fp8": nil, "int8": nil,
		// Its hidden size of 576 is no multiple of 128, so only the layers that are 1,536 wide can take groups.
		"int4": {"re:.*self_attn.*", "re:.*(gate|up)_proj"},
	} {
		result, err := Cached(t.Context(), Job{Source: snapshot.Dir, Mode: mode, Ignore: ignore})
		must(t, err)
		folders[mode] = result.Path
	}
	var perplexity map[string]float64
	must(t, json.Unmarshal(python(t, "perplexity.py", folders), &perplexity))
	t.Log(perplexity)
	for mode, allowed := range map[string]float64{"fp8": 1.08, "int8": 1.2, "int4": 1.25} {
		if ratio := perplexity[mode] / perplexity["source"]; !(ratio > 0.9 && ratio < allowed) || ratio == 1 {
			t.Errorf("%s: %.3f times the source's perplexity", mode, ratio)
		}
	}
}
