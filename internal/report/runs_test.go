package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

// Rows of the Chaiverse submission pages: batch size, throughput, and mean, p50 and p90 latency.
// The pages give throughput_3p7s as 0.64 on the A6000 and 1.35 on the A100. That is batch size over latency;
// the A100 was measured to serve 1.340 at 3.71 s, and so a little less at 3.7 s.
var (
	a6000Rows = [][5]float64{
		{1, 0.3695677, 2.7057388, 2.7039903, 3.0213079},
		{2, 0.5764957, 3.4639596, 3.4386986, 3.8300815},
		{3, 0.7308940, 4.0931761, 4.0799234, 4.4553474},
		{4, 0.8420424, 4.7240752, 4.7172892, 5.1406473},
		{5, 0.9307209, 5.3375556, 5.3678753, 5.9721648},
	}
	a100Rows = [][5]float64{
		{1, 0.5202259, 1.9221427, 1.9346520, 2.1215046},
		{3, 1.0490382, 2.8534941, 2.8518966, 3.1270494},
		{5, 1.3400732, 3.7100146, 3.6917770, 4.2223248},
		{6, 1.4440217, 4.1367700, 4.1806064, 4.6074874},
		{8, 1.5752028, 5.0425503, 5.0577567, 5.6251666},
		{10, 1.6641367, 5.9562101, 5.9270933, 6.7711192},
	}
)

type edit = func(*results.Record)

func sweepRun(gpu string, rows [][5]float64, edits ...edit) *results.Run {
	record := results.Record{
		SubmissionID: "acme-chat-24b_v1", ModelRepo: "acme/chat-24b",
		Status: results.TornDown, Outcome: results.OutcomePassed,
		Timestamp: time.Date(2025, 7, 17, 6, 9, 15, 0, time.UTC),
		Setup:     results.Setup{GPU: gpu, Target: "local", Engine: "vllm", Quantization: "fp8"},
		GPUCounts: map[string]int{"NVIDIA " + strings.ToUpper(gpu): 1},
		Workload:  results.Workload{Source: "synthetic", API: "completions", Output: "forced"},
		SLO:       &results.SLO{Limit: 3.7},
		Stress: []results.StressAttempt{{
			Requests: 30, Passed: true, Mean: new(1.93),
			Percentiles: map[string]float64{"5": 1.71, "50": 1.92, "90": 2.12, "95": 2.2, "99": 2.31},
		}},
		Stages: []results.Stage{
			{Name: "quantize", Status: results.StageSkipped, Reason: "the result exists"},
			{Name: "deploy", Status: results.StageOK, Seconds: new(131.2)},
		},
		GenerationParams: results.GenerationParams{Temperature: new(1.0), BestOf: 8, MaxInputTokens: 1024, MaxOutputTokens: 64},
		Environment:      results.Environment{BenchVersion: "v0.1.0", Client: results.Machine{OS: "linux", Arch: "amd64", Cores: 2}},
	}
	for _, row := range rows {
		record.Latencies = append(record.Latencies, results.Point{
			BatchSize: int(row[0]), Throughput: &row[1], LatencyMean: &row[2], LatencyP50: &row[3], LatencyP90: &row[4],
			Requests: 200, Valid: true,
		})
	}
	for _, change := range edits {
		change(&record)
	}
	record.Derive()
	return &results.Run{Record: record}
}

func a100(edits ...edit) *results.Run  { return sweepRun("a100", a100Rows, edits...) }
func a6000(edits ...edit) *results.Run { return sweepRun("a6000", a6000Rows, edits...) }

func simulated(r *results.Record) { r.Simulated = true }
func noPoints(r *results.Record)  { r.Latencies = nil }

func nothing(r *results.Record) { r.Latencies, r.Stress, r.Stages = nil, nil, nil }

func imported(r *results.Record) {
	r.Imported = &results.Import{Tool: "guidellm", File: "benchmarks.json"}
}

func priced(price float64) edit { return func(r *results.Record) { r.Setup.HourlyPrice = &price } }

func invalid(indexes ...int) edit {
	return func(r *results.Record) {
		for _, i := range indexes {
			p := &r.Latencies[i]
			p.Valid, p.InvalidReason, p.Failed = false, "20% of requests failed", 40
			p.Errors = map[results.ErrorClass]int{results.ClassServer: 40}
			p.ErrorExamples = map[results.ErrorClass]string{results.ClassServer: "HTTP 500: out of memory"}
			p.Throughput = new(*p.Throughput * 0.8)
		}
	}
}

func failedStress(r *results.Record) {
	r.Latencies, r.Status, r.Outcome = nil, results.Failed, results.OutcomeModelFailed
	attempt := results.StressAttempt{
		Requests: 30, Failed: 4, Mean: new(4.3),
		Errors:        map[results.ErrorClass]int{results.ClassTimeout: 3, results.ClassReset: 1},
		ErrorExamples: map[results.ErrorClass]string{results.ClassTimeout: "no reply in 20s"},
	}
	r.Stress = []results.StressAttempt{attempt, attempt}
}

// crowd is n runs whose 60-character names differ only at their ends.
func crowd(n int) []*results.Run {
	runs := make([]*results.Run, n)
	for i := range runs {
		speed := 0.6 + float64(i)/15
		var rows [][5]float64
		for _, row := range a100Rows {
			rows = append(rows, [5]float64{row[0], row[1] * speed, row[2] / speed, row[3] / speed, row[4] / speed})
		}
		runs[i] = sweepRun("a100", rows, func(r *results.Record) {
			r.ModelRepo = fmt.Sprintf("acme-research/Mistral-Small-24B-Instruct-2501-roleplay-sft%02d", i)
			r.Simulated = i%7 == 6
		})
	}
	return runs
}

// textEverywhere puts text into the fields that users and servers fill.
func textEverywhere(text string) edit {
	return func(r *results.Record) {
		r.SubmissionID, r.ModelRepo, r.Setup.Variant, r.Setup.GPU, r.Setup.URL = text, text, text, text, text
		r.Warnings, r.Environment.ServerCommand = []string{text}, []string{text}
		r.Stages = append(r.Stages, results.Stage{Name: text, Status: results.StageFailed, Reason: text})
		examples := map[results.ErrorClass]string{results.ClassServer: text, results.ClassTimeout: text}
		for i := range r.Latencies {
			r.Latencies[i].InvalidReason, r.Latencies[i].ErrorExamples = text, examples
		}
		for i := range r.Stress {
			r.Stress[i].ErrorExamples = examples
		}
	}
}

func between(text, start, end string) string {
	_, rest, _ := strings.Cut(text, start)
	inside, _, _ := strings.Cut(rest, end)
	return inside
}
