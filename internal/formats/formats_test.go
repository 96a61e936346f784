package formats

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/results"
)

// record has seven repeats at batch size 4, spread evenly around the latency.
func record(id string, latency float64) *results.Record {
	at := func(latency float64) results.Point {
		return results.Point{BatchSize: 4, Valid: true, Requests: 10, LatencyMean: &latency, Throughput: new(4 / latency)}
	}
	point := at(latency)
	for step := -3.0; step <= 3; step++ {
		point.Repeats = append(point.Repeats, at(latency+step/100))
	}
	invalid := results.Point{BatchSize: 8, Throughput: new(99.0), InvalidReason: "said\nBenchmarkForged 1 1 sec/op"}
	return &results.Record{SubmissionID: id, Setup: results.Setup{Scenario: "chat"}, Latencies: []results.Point{point, invalid}}
}

func TestBenchstatComparesTheSides(t *testing.T) {
	benchstat := testbed.Program(t, "benchstat", "run `go install golang.org/x/perf/cmd/benchstat@latest`")
	baseline, candidate := record("old", 2), record("new\nside: forged", 2.5)
	candidate.Simulated = true
	var file bytes.Buffer
	if err := GoComparison(&file, baseline, candidate); err != nil {
		t.Fatal(err)
	}
	command := exec.Command(benchstat, "-col", "side", "-")
	command.Stdin = &file
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, want := range []string{`simulated: true`, `baseline +│ +candidate`, `batch=4 +2.000 .* 2.500 .* \+25.00% \(p=0.001 n=7\)`, `batch=4 +2.000 .* 1.600 .* -20.00%`} {
		if !regexp.MustCompile(want).Match(output) {
			t.Errorf("no %s in\n%s", want, output)
		}
	}
	if regexp.MustCompile(`(?i)forged|batch=8|:\d+: `).Match(output) {
		t.Errorf("benchstat read too much, or complains:\n%s", output)
	}
}

func TestActionBenchmark(t *testing.T) {
	simulated, overloaded := record("one", 2), record("two", 2)
	simulated.Simulated, overloaded.Latencies[0].Overloaded = true, true
	var file bytes.Buffer
	var got []map[string]any
	if err := ActionBenchmark(&file, false, simulated, overloaded); err != nil || json.Unmarshal(file.Bytes(), &got) != nil {
		t.Fatalf("%v\n%s", err, &file)
	}
	want := []map[string]any{{
		"name": "chat (simulated) latency_mean at batch size 4", "unit": "s", "value": 2.0, "range": "± 0.0216",
		"extra": "10 requests, 0 failed; the range is the standard deviation of 7 repeats",
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLikeRunsAreNotPooled(t *testing.T) {
	var file strings.Builder
	if err := GoBenchmark(&file, record("one", 1), record("two", 2)); err != nil || !strings.Contains(file.String(), "\nrun: chat #2\n") {
		t.Errorf("%v\n%s", err, &file)
	}
}

func TestActionBenchmarkMarksAnImportOnce(t *testing.T) {
	r := record("one", 2)
	r.Imported = &results.Import{Tool: "aiperf"}
	var file strings.Builder
	if err := ActionBenchmark(&file, true, r); err != nil || !strings.Contains(file.String(), `"chat (imported) throughput at batch size 4"`) {
		t.Errorf("%v\n%s", err, &file)
	}
}
