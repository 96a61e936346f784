package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

// measuredSweep is the closed loops of one server at one pair of lengths, on real cards.
type measuredSweep struct {
	model, server string
	input, output int
	latencies     map[int]float64
}

// measuredSweeps reads those whose model has a config.json. server holds the arguments of bench predict.
func measuredSweeps(t *testing.T) (sweeps []*measuredSweep) {
	shared := os.Getenv("BENCH_SHARED_DATA")
	if shared == "" {
		t.Skip("needs the measurements, under BENCH_SHARED_DATA")
	}
	dir := filepath.Join(shared, "gpu-measurements")
	text, err := os.ReadFile(filepath.Join(dir, "latency.csv"))
	lines, csvErr := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err := cmp.Or(err, csvErr); err != nil {
		t.Fatal(err)
	}
	for _, line := range lines[1:] {
		cell := func(name string) string { return line[slices.Index(lines[0], name)] }
		number := func(name string) float64 {
			value, _ := strconv.ParseFloat(cell(name), 64) // an empty cell is zero
			return value
		}
		config := filepath.Join(dir, "configs", strings.ReplaceAll(cell("model"), "/", "--")+".json")
		if _, err := os.Stat(config); err != nil || cell("load") != "closed" || number("tpot_mean_s") == 0 || cell("engine") != "vllm" && cell("engine") != "sglang" {
			continue
		}
		format, share := map[bool]string{true: "fp8", false: "none"}[cell("dtype") == "fp8"], (1+cmp.Or(number("min_length_ratio"), 1))/2
		sweep := &measuredSweep{
			model: cell("model"), input: int(math.Round(share * number("input_tokens"))), output: int(math.Round(share * number("output_tokens"))), latencies: map[int]float64{},
			server: fmt.Sprintf("%s --engine %s --gpus %s --gpu-count %s --quantize %s", config, cell("engine"), cell("card"), cell("card_count"), format),
		}
		if i := slices.IndexFunc(sweeps, func(s *measuredSweep) bool {
			return s.server == sweep.server && s.input == sweep.input && s.output == sweep.output
		}); i >= 0 {
			sweep = sweeps[i]
		} else {
			sweeps = append(sweeps, sweep)
		}
		sweep.latencies[int(number("concurrency"))] = number("ttft_mean_s") + number("tpot_mean_s")*float64(sweep.output-1)
	}
	return sweeps
}

func benchJSON(t *testing.T, into any, line string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if code := execute(t.Context(), strings.Fields(line+" --json"), &stdout, &stderr); code != 0 {
		t.Fatalf("bench %s exits %d: %s", line, code, &stderr)
	}
	if err := json.Unmarshal(stdout.Bytes(), into); err != nil {
		t.Fatal(err)
	}
}

// misses sums up predictions against measurements.
type misses struct{ rows, errors, held, width float64 }

func (m *misses) add(t *testing.T, sweep *measuredSweep, more string) {
	var sizes []string
	for size := range sweep.latencies {
		sizes = append(sizes, strconv.Itoa(size))
	}
	var records []results.Record
	benchJSON(t, &records, fmt.Sprintf("predict %s --input-tokens %d --output-tokens %d --batch-sizes %s %s", sweep.server, sweep.input, sweep.output, strings.Join(sizes, ","), more))
	if !records[0].Prediction.Fits {
		t.Errorf("%s ran, and is said not to fit: %s", sweep.server, records[0].Prediction.Problem)
	}
	for _, point := range records[0].Latencies {
		measured, ends := sweep.latencies[point.BatchSize], point.Ranges[results.MeanLatency]
		m.rows, m.errors, m.width = m.rows+1, m.errors+math.Abs(*point.LatencyMean/measured-1), m.width + ends[1] / *point.LatencyMean - 1
		if ends[0] <= measured && measured <= ends[1] {
			m.held++
		}
	}
}

func (m *misses) require(t *testing.T, rows, meanError float64) {
	t.Logf("%.0f rows: a mean error of %.1f%%, and a range of %.0f%% holds %.0f%%", m.rows, 100*m.errors/m.rows, 100*m.width/m.rows, 100*m.held/m.rows)
	if m.rows < rows || m.errors/m.rows > meanError || m.held/m.rows < 0.85 {
		t.Errorf("want %g rows, a mean error of at most %g%%, and 85%% held", rows, 100*meanError)
	}
}

func TestPredictionsMatchRealCards(t *testing.T) {
	var found misses
	for _, sweep := range measuredSweeps(t) {
		found.add(t, sweep, "")
	}
	found.require(t, 200, 0.14)
}

func TestCalibrationCarriesToOtherLengths(t *testing.T) {
	sweeps := measuredSweeps(t)
	var calibrated, plain misses
	for _, sweep := range sweeps {
		if len(sweep.latencies) < 3 {
			continue
		}
		// A record as an import leaves it, which names neither cards nor format.
		record := results.Record{Format: 1, SubmissionID: "sweep_v1", ModelRepo: sweep.model, Imported: &results.Import{Tool: "vllm"}}
		record.GenerationParams = results.GenerationParams{MaxInputTokens: sweep.input, MaxOutputTokens: sweep.output, BestOf: 1}
		for size, latency := range sweep.latencies {
			record.Latencies = append(record.Latencies, results.Point{BatchSize: size, Valid: true, LatencyMean: &latency, Throughput: new(float64(size) / latency)})
		}
		record.Derive()
		path := filepath.Join(t.TempDir(), "record.json")
		text, err := json.Marshal(record)
		if err := cmp.Or(err, os.WriteFile(path, text, 0o600)); err != nil {
			t.Fatal(err)
		}
		for _, other := range sweeps {
			if other != sweep && other.server == sweep.server {
				calibrated.add(t, other, "--calibrate "+path)
				plain.add(t, other, "")
			}
		}
	}
	if calibrated.require(t, 100, 0.07); calibrated.width >= plain.width {
		t.Error("the calibrated ranges are no narrower")
	}
}

const smallConfig = `{"model_type": "llama", "num_hidden_layers": 32, "hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8,
	"intermediate_size": 14336, "vocab_size": 128256}`

// predictOne asks about an 8B model on one H100.
func predictOne(t *testing.T, flags string, args ...any) results.Record {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.json")
	if err := os.WriteFile(path, []byte(smallConfig), 0o600); err != nil {
		t.Fatal(err)
	}
	var records []results.Record
	benchJSON(t, &records, "predict "+path+" --gpus h100 --gpu-count 1 --quantize none "+fmt.Sprintf(flags, args...))
	return records[0]
}

func TestAPredictedAnswerIsWhereItsLimitIsMet(t *testing.T) {
	for _, limit := range []string{"--slo 2s", "--limit tpot_mean=20ms", "--limit ttft_p90=400ms --input-tokens 2000", "--slo 60s --output-tokens 500 --input-tokens 30000"} {
		answer := predictOne(t, "%s", limit).SLO
		around := predictOne(t, "%s --batch-sizes %d,%d", limit, int(*answer.BatchSize*0.98), int(*answer.BatchSize*1.02)+1).Latencies
		below, _, _ := answer.All().Usage(&around[0])
		above, _, _ := answer.All().Usage(&around[1])
		if below > 1 || answer.Binding != results.BoundByPeak && above <= 1 || *answer.Throughput < *around[0].Throughput {
			t.Errorf("%s: the answer is at %g, and the loads around it use %g and %g of the limit", limit, *answer.BatchSize, below, above)
		}
	}
	answer := predictOne(t, "--slo 2s --rates auto").SLO
	if at := predictOne(t, "--rates %g", *answer.Rate).Rates[0]; math.Abs(*at.LatencyMean/2-1) > 0.02 {
		t.Errorf("at the answer of %g requests/s the latency is %g s, and the limit 2 s", *answer.Rate, *at.LatencyMean)
	}
}

func TestRequestsBeyondTheCapQueue(t *testing.T) {
	const capped = "--set deploy.args=[--max-num-seqs,8] "
	points := predictOne(t, capped+"--batch-sizes 8,32").Latencies
	full, queued := points[0], points[1]
	if *queued.TPOTMean != *full.TPOTMean || math.Abs(*queued.Throughput / *full.Throughput - 1) > 0.05 || *queued.TTFTMean < 2.5**full.LatencyMean {
		t.Errorf("four times the cap should only wait three times as long as it is served: %+v", queued.Ranges)
	}
	rates := predictOne(t, capped+"--rates %g,%g", 0.5**full.Throughput, 1.1**full.Throughput).Rates
	if rates[0].Overloaded || !rates[1].Overloaded || rates[1].LatencyMean != nil || *rates[1].Throughput >= rates[1].Rate {
		t.Errorf("only the rate above the capacity should be overloaded: %+v", rates)
	}
}

func TestTheMeasuringScenarioHoldsItsCandidates(t *testing.T) {
	t.Chdir(t.TempDir())
	scenario := `model: ./config.json
deploy: {target: kserve, gpus: [{card: h100, hourly_price: 2, set: {sweep.batch_sizes: [1, 64]}}]}
sweep: {slo: 3.7s, limits: {tpot_mean: 12ms}}
variants:
  plain: {}
  narrow: {quantize.mode: fp8, deploy.args: [--max-num-seqs, "4"]}
  long: {deploy.engine: sglang, generation_params.max_input_tokens: 4000}`
	if err := cmp.Or(os.WriteFile("config.json", []byte(smallConfig), 0o600), os.WriteFile("s.yaml", []byte(scenario), 0o600)); err != nil {
		t.Fatal(err)
	}
	var first, again []results.Record
	benchJSON(t, &first, "predict s.yaml --out out")
	benchJSON(t, &again, "predict out/measure.yaml")
	if len(first) != 3 || len(again) != 3 {
		t.Fatalf("%d candidates became %d, want 3", len(first), len(again))
	}
	for i := range first {
		if !reflect.DeepEqual(first[i].SLO, again[i].SLO) || *again[i].Setup.HourlyPrice != 2 {
			t.Errorf("%s answers %+v, and in the scenario %+v", first[i].Setup.Variant, first[i].SLO, again[i].SLO)
		}
	}
}
