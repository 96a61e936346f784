package formats

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/results"
)

// throughVegeta stores the samples as a point, and gives their export to the real vegeta.
func throughVegeta(t *testing.T, samples []results.Sample) (results.Point, vegeta.Metrics) {
	program := testbed.Program(t, "vegeta", "run `go install github.com/tsenart/vegeta/v12@latest`")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	run, tally := &results.Run{Dir: t.TempDir()}, results.NewTally(results.Criteria{})
	file, err := runfile.NewSeries(run, "batch-4")
	check(err)
	for _, sample := range samples {
		tally.Add(&sample)
		check(file.Write(&sample))
	}
	check(file.Commit())
	tally.EndWindow(results.Window{Series: "batch-4", Origin: time.Unix(1e9, 0), Close: 100})
	run.Record.Latencies = []results.Point{tally.Point()}
	chosen, err := ChooseSeries(run, false)
	check(err)
	var export bytes.Buffer
	check(Vegeta(&export, chosen))

	ask := func(args ...string) []byte {
		command := exec.Command(program, args...)
		command.Stdin = bytes.NewReader(export.Bytes())
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("vegeta %s: %v\n%s", args[0], err, output)
		}
		return output
	}
	ask("plot")
	var metrics vegeta.Metrics
	check(json.Unmarshal(ask("report", "-type", "json"), &metrics))
	return run.Record.Latencies[0], metrics
}

func TestVegetaReportsTheRecordsFigures(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	samples := []results.Sample{{Phase: results.WarmUp, Latency: 500}}
	for range 2000 {
		// Starts are out of order, and some are equal.
		samples = append(samples, results.Sample{Phase: results.Measured, Status: 200, Start: float64(random.IntN(1000)) / 10, Latency: 1 + random.Float64()})
	}
	point, metrics := throughVegeta(t, samples)
	if metrics.Requests != 2000 || point.Requests != 2000 || metrics.Success != 1 {
		t.Errorf("vegeta has %d requests, %g of them successes", metrics.Requests, metrics.Success)
	}
	times := metrics.Latencies
	for i, theirs := range []time.Duration{times.Mean, times.P50, times.P90, times.P99} {
		// vegeta estimates percentiles with a t-digest.
		if ours := *[]*float64{point.LatencyMean, point.LatencyP50, point.LatencyP90, point.LatencyP99}[i]; math.Abs(theirs.Seconds()/ours-1) > 0.005 {
			t.Errorf("vegeta has %s where the record has %g s", theirs, ours)
		}
	}
}

func TestVegetaCountsABrokenStreamAsAFailure(t *testing.T) {
	_, metrics := throughVegeta(t, []results.Sample{
		{Phase: results.Measured, Latency: 1},
		{Phase: results.Measured, Latency: 1, Status: 200, Error: results.ClassHungUp, Impatient: true}, // is left out
		{Phase: results.Measured, Latency: 1, Status: 200, Error: results.ClassTruncated, Detail: "cut\x1b[2J\nshort"},
		{Phase: results.Measured, Latency: 1, Status: 307, Error: results.ClassRejected, Detail: "moved"},
		{Phase: results.Measured, Latency: 1, Status: 503, Error: results.ClassServer, Detail: "busy"},
	})
	errors := strings.Join(metrics.Errors, "|")
	if metrics.Success != 0.25 || metrics.StatusCodes["503"] != 1 || errors != "truncated: cut [2J short|http_4xx: moved|http_5xx: busy" {
		t.Errorf("vegeta has %g successes, codes %v and errors %q", metrics.Success, metrics.StatusCodes, errors)
	}
}

func TestAllPhasesExportACarriedRequestOnce(t *testing.T) {
	run := &results.Run{Dir: t.TempDir(), Record: results.Record{Latencies: []results.Point{{BatchSize: 1}}}}
	for name, phase := range map[string]results.Phase{"first": results.CoolDown, "second": results.Carried} {
		file, err := runfile.NewSeries(run, name)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(file.Write(&results.Sample{Phase: phase, Latency: 1}), file.Commit()); err != nil {
			t.Fatal(err)
		}
		run.Record.Latencies[0].Windows = append(run.Record.Latencies[0].Windows, results.Window{Series: name})
	}
	chosen, err := ChooseSeries(run, true)
	var export strings.Builder
	if err := errors.Join(err, Samples(&export, chosen)); err != nil || strings.Count(export.String(), "\n") != 1 || !strings.Contains(export.String(), "cooldown") {
		t.Errorf("error %v, and lines:\n%s", err, &export)
	}
}
