package servebench_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/servebench/servebench"
	"github.com/servebench/servebench/gpu"
	_ "github.com/servebench/servebench/internal/dev/testbed" // keeps tests away from cloud metadata addresses
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"test-server": serve})
}

// serve is a model server on the port that its argument names.
func serve() {
	card, _ := gpu.Lookup("h100")
	server, err := sim.New(sim.Config{Model: "tiny", Card: card, Parameters: 1e8})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], server))
}

// load reads a short scenario with these further lines, in a new current folder that holds a tiny model.
func load(t *testing.T, lines string) *scenarios.Scenario {
	t.Chdir(t.TempDir())
	const tensors = `{"model.layers.0.mlp.up_proj.weight":{"dtype":"F32","shape":[2,2],"data_offsets":[0,16]}}`
	if err := os.Mkdir("tiny", 0o755); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"tiny/config.json":       `{"architectures":["LlamaForCausalLM"],"model_type":"llama"}`,
		"tiny/model.safetensors": string(binary.LittleEndian.AppendUint64(nil, uint64(len(tensors)))) + tensors + strings.Repeat("\x00", 16),
		"s.yaml": `model: ./tiny
generation_params: {max_input_tokens: 20, max_output_tokens: 5}
stress: {requests: 2}
sweep: {batch_sizes: [2], requests: 4}
` + lines,
	} {
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	scenario, err := servebench.Load("s.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return scenario
}

const simulated = "deploy: {target: sim, gpus: h100, sim: {ttft: 2ms, itl: 1ms}}\n"

// This program has nothing of bench's main, so the keeper of the server must start without it.
func TestRunStartsALocalServer(t *testing.T) {
	runs, err := servebench.Run(t.Context(), load(t, `deploy: {target: local, command: [test-server, "{port}"]}`))
	if err != nil || len(runs) != 1 {
		t.Fatal(runs, err)
	}
	stored, err := results.Open(filepath.Join("runs", "tiny_v1"))
	if err != nil {
		t.Fatal(err)
	}
	if points := stored.Record.Points(); len(points) != 1 || points[0].Requests != 4 || points[0].Failed != 0 {
		t.Errorf("points: %+v", points)
	}
}

func TestOutcomes(t *testing.T) {
	for want, lines := range map[results.Outcome]string{
		results.OutcomeModelFailed: simulated + `gate: {require: ["latency_mean<=1ms"]}`,
		results.OutcomeNotMeasured: `deploy: {target: local, command: ["false", "{port}"]}`,
		results.OutcomeInterrupted: simulated,
	} {
		t.Run(string(want), func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if want == results.OutcomeInterrupted {
				cancel()
			}
			runs, err := servebench.Run(ctx, load(t, lines))
			if got := servebench.OutcomeOf(err); got != want {
				t.Errorf("got %s: %v", got, err)
			}
			if want != results.OutcomeInterrupted && (len(runs) != 1 || runs[0].Record.Outcome != want) {
				t.Errorf("the failed run was not returned: %v", runs)
			}
		})
	}
}

func TestAScenarioChangedInGoIsChecked(t *testing.T) {
	scenario := load(t, simulated)
	scenario.Sweep.BatchSizes = []int{-1}
	for _, bad := range []*scenarios.Scenario{scenario, nil, {}} {
		if runs, err := servebench.Run(t.Context(), bad); len(runs) > 0 || servebench.OutcomeOf(err) != results.OutcomeBadInput {
			t.Errorf("got %v, %v", runs, err)
		}
	}
}

func TestTheLogNamesEachRun(t *testing.T) {
	var lines strings.Builder
	options := servebench.Options{Log: slog.New(slog.NewTextHandler(&lines, nil))}
	if _, err := options.Run(t.Context(), load(t, strings.Replace(simulated, "h100", "[a100, h100]", 1))); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"a100", "h100"} {
		if want := fmt.Sprintf("run=%s stage=profile status=ok", name); !strings.Contains(lines.String(), want) {
			t.Errorf("no %q in:\n%s", want, &lines)
		}
	}
}

func TestAScenarioMayNameTheUsersOwnGPU(t *testing.T) {
	file := filepath.Join(t.TempDir(), "gpus.yaml")
	t.Setenv("BENCH_GPUS", file)
	const mine = "mine: {nvml_name: My GPU, memory_gib: 24, bandwidth_gb_per_second: 900, bf16_tflops: 100, watts: 300, hourly_price: 0.7}"
	if err := os.WriteFile(file, []byte(mine), 0o644); err != nil {
		t.Fatal(err)
	}
	runs, err := servebench.Run(t.Context(), load(t, strings.Replace(simulated, "h100", "mine", 1)))
	if err != nil {
		t.Fatal(err)
	}
	if setup := runs[0].Record.Setup; setup.GPU != "mine" || setup.HourlyPrice == nil || *setup.HourlyPrice != 0.7 {
		t.Errorf("%+v", setup)
	}
}
