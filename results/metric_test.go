package results

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

// settings are the record's keys that say what was asked for or when, rather than what was found.
var settings = regexp.MustCompile(`^(format|best_of|max_\w+|batch_size|rate|rate_from|phase|(creep\.)?(start|seconds)|slo\.limit|(setup|prediction|capacity_plan|generation_params|workload|environment|gate|eligibility)\..*)$`)

// numberKeys gives every number in a struct another value, and returns those by their dotted keys.
func numberKeys(structure reflect.Value, prefix string, found map[string]float64) map[string]float64 {
	for field, value := range structure.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "" && !field.Anonymous || settings.MatchString(prefix+key) || field.Type == reflect.TypeFor[*Point]() {
			continue
		}
		if value.Kind() == reflect.Pointer {
			value.Set(reflect.New(field.Type.Elem()))
			value = value.Elem()
		}
		next := float64(len(found) + 1)
		switch {
		case value.CanInt() || value.CanFloat():
			value.Set(reflect.ValueOf(next).Convert(value.Type()))
			found[prefix+key] = next
		case value.Type() == reflect.TypeFor[[2]float64]():
			value.Set(reflect.ValueOf([2]float64{next, next + 1}))
			found[prefix+key+".low"], found[prefix+key+".high"] = next, next+1
		case value.Kind() == reflect.Struct:
			numberKeys(value, strings.TrimPrefix(prefix+key+".", "."), found)
		}
	}
	return found
}

func TestEveryNumberOfTheRecordIsAMetricUnderItsKey(t *testing.T) {
	var point Point
	var record Record
	for owner, read := range map[any]func(Figure) *float64{&point: point.Figure, &record: record.Figure} {
		keys := numberKeys(reflect.ValueOf(owner).Elem(), "", map[string]float64{})
		if len(keys) < 40 {
			t.Errorf("only %d numbers in a %T", len(keys), owner)
		}
		for key, want := range keys {
			if got := read(Figure(key)); got == nil || *got != want {
				t.Errorf("%s has no row in the table of metrics that reads it", key)
			}
		}
	}
	if len(metricsByName) != len(metrics) {
		t.Error("two rows have one name")
	}
}

func releasedRun(t *testing.T) *Run {
	run, err := Open("testdata/format-1/closed-loop")
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestAReleasedRunGivesAnyPercentileAndKeepsItWhenSaved(t *testing.T) {
	run := releasedRun(t)
	before := run.Record
	if err := run.AddPercentiles("latency_p95", "ttft_p99_9", "tpot_p2_5", "itl_p75", Throughput); err != nil {
		t.Fatal(err)
	}
	if before.Latencies[0].LatencyP95 != nil {
		t.Error("a copy of the record changed")
	}
	run.Record.Latencies[0].Repeats = []Point{run.Record.Latencies[0]}
	data, _ := json.Marshal(run.Record)
	var saved Record
	if err := decodeRecord(data, &saved); err != nil || !strings.Contains(string(data), `"ttft_p99_9":0.286`) {
		t.Fatal(err, string(data))
	}
	for name, want := range map[Figure]float64{
		// By numpy.percentile, from the sample files.
		"latency_p95": 2.8279304114999997, "ttft_p99_9": 0.286288095975, "tpot_p2_5": 0.040276758396825395, "itl_p75": 0.033565,
		TokensPerUser: 24.82688869117827, "input_tokens_per_second": 1024 * 1.0625770106003556,
		"total_tokens_per_second": 1024*1.0625770106003556 + 544.0394294273821,
	} {
		for _, point := range []Point{saved.Latencies[0], saved.Latencies[0].Repeats[0]} {
			if got := point.Figure(name); got == nil || math.Abs(*got/want-1) > 1e-12 {
				t.Errorf("%s is not %v", name, want)
			}
		}
	}
}

func TestAMissingPercentileIsNeverGuessed(t *testing.T) {
	for want, damage := range map[string]func(*Run){
		"are not beside it": func(r *Run) { r.Dir = t.TempDir() },
		"kept no samples":   func(r *Run) { r.Record.Latencies[0].Windows = nil },
		"do not give its latency_mean": func(r *Run) {
			r.Record.Latencies[0].Windows = r.Record.Latencies[1].Windows
		},
		"cannot be read": func(r *Run) {
			r.Dir = t.TempDir()
			path := filepath.Join(r.Dir, "samples", r.Record.Latencies[0].Windows[0].Series+".jsonl")
			_ = os.Mkdir(filepath.Dir(path), 0o755)
			_ = os.WriteFile(path, []byte("{"), 0o644)
		},
	} {
		run := releasedRun(t)
		damage(run)
		if err := run.AddPercentiles("latency_p95"); err == nil || !strings.Contains(err.Error(), want) || run.Record.Latencies[0].LatencyP95 != nil {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestALimitOnITL(t *testing.T) {
	tally := NewTally(Criteria{Limits: Limits{"itl_p75": 0.025}})
	for i := range 100 {
		// Three replies in four have one slow gap of five, which is beyond their own p75.
		gaps := []int64{10_000, 10_000, 20_000, 20_000, 900_000}
		if i%4 == 0 {
			gaps[3] = 900_000
		}
		tally.Add(&Sample{Phase: Measured, Start: float64(i), Latency: 2, TTFT: new(0.82), TPOT: []float64{0.2}, GapsMicros: gaps})
	}
	tally.EndWindow(Window{Close: 200})
	point := tally.Point()
	// Of 500 gaps 125 are slow, so p75 lies a quarter of the way from 20 ms to 900 ms.
	if got := *point.Figure("itl_p75"); math.Abs(got-0.24) > 1e-12 || *point.Attainment != 0.75 || point.StdErr["itl_p75"] < 0.1 {
		t.Errorf("p75 %v ± %v, attainment %v", got, point.StdErr["itl_p75"], *point.Attainment)
	}
	if point.TooFewFor("itl_p99") || point.RequestsToBound("itl_p99_9") != 2995/5 || point.RequestsToBound("ttft_p95") != 59 {
		t.Errorf("p99.9 of ITL needs %d requests", point.RequestsToBound("itl_p99_9"))
	}
}

func TestKeptGapsStayFewAndEven(t *testing.T) {
	var series gapSeries
	for gap := range int64(1_000_000) {
		series.add([]int64{gap})
	}
	// 27 is the first power of 3 that brings a million under 65,536.
	for i, seconds := range series.seconds {
		if seconds != float64(27*i)/1e6 {
			t.Fatalf("gap %d is %v s", i, seconds)
		}
	}
	if len(series.seconds) != 1_000_000/27+1 {
		t.Errorf("%d gaps kept", len(series.seconds))
	}
}
