package require

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

func record(changes ...func(*results.Record)) *results.Record {
	r := &results.Record{
		SLO:    &results.SLO{Limit: 3.7},
		Stress: []results.StressAttempt{{Percentiles: map[string]float64{"90": 9}}, {Percentiles: map[string]float64{"90": 2}}},
		Latencies: []results.Point{
			{BatchSize: 1, Valid: true, Requests: 200, Throughput: new(0.5), LatencyMean: new(2.0), TTFTP99: new(0.07)},
			{BatchSize: 8, Valid: true, Requests: 200, Failed: 1, Throughput: new(2.0), LatencyMean: new(4.0), TTFTP99: new(0.50001),
				GPU: &results.GPUUsage{PowerWatts: new(310.0)}},
		},
	}
	for _, change := range changes {
		change(r)
	}
	r.Derive()
	return r
}

func TestRequirements(t *testing.T) {
	fast := record(func(r *results.Record) { r.Latencies[1].LatencyMean = new(3.0) })
	invalid := record(func(r *results.Record) { r.Latencies[1].Valid = false })
	killed := record(func(r *results.Record) { r.Stages = []results.Stage{{Name: "profile", Status: results.StageRunning}} })
	for _, c := range []struct {
		record     *results.Record
		text, want string
	}{
		// The mean reaches 3.7 s at batch size 6.95, and 6.95/3.7 is 1.88.
		{record(), "throughput_3p7s>=1.88", "pass 1.88"},
		{record(func(r *results.Record) { r.Stress[1].Failed, r.Stress[1].Requests = 9, 9 }), "stress.p90<3s", "fail the stress check failed, with 9 of 9 requests"},
		{record(), "throughput_3p7s>1.88", "fail 1.88"},
		{record(), "TTFT_p99 @1 ≤ 70 ms", "pass 70 ms at batch size 1"},
		{record(), "ttft_p99<=500ms", "fail 500.01 ms at batch size 8"},
		{record(func(r *results.Record) { r.Latencies[1].Throughput = new(12345.0) }), "throughput@8>2", "pass 12345 at batch size 8"},
		{record(), "latency_mean<5", "pass 4 s at batch size 8"},
		{record(), "failure_rate<1%", "pass 0.5 % at batch size 8"},
		{record(), "failed==0", "fail 1 at batch size 8"},
		{record(), "stress.p90<3s", "pass 2 s"},
		{record(), "gpu.power_watts@8<400", "pass 310 at batch size 8"},
		{record(), "gpu.power_watts<400", "fail not measured at batch size 1"},
		{record(), "tpot_mean@1<1", "fail not measured at batch size 1"},
		{record(), "latency_mean@2<9", "fail no point was measured at 2"},
		{record(), "model_num_parameters<1e12", "fail not measured"},
		{new(results.Record), "latency_mean<9", "fail no point was measured"},
		{new(results.Record), "stress.failed<1", "fail not measured"},
		{invalid, "latency_mean@8<9", "fail the point at batch size 8 is invalid"},
		{invalid, "throughput_3p7s>=1", "fail 0.5 or more"},
		{killed, "latency_mean<9", "fail points may be missing"},
		{fast, "throughput_3p7s>=1.3", "pass 2 or more"},
		{fast, "slo.throughput>=3", "fail 2 or more: no point reached the limit, so measure heavier loads"},
		{fast, "throughput_3p7s<=9", "fail not measured: every valid point"},
	} {
		rule, err := Parse(c.text)
		if err != nil {
			t.Fatal(err)
		}
		verdict := Judge(c.record, []Rule{rule})
		if got := string(verdict.Result) + " " + verdict.Requirements[0].Detail; !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: %s, want %s", c.text, got, c.want)
		}
	}
}

func TestBadRequirementsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"throughput_3p7s":      "in quotes",
		"latency_mean<1,5":     "not a requirement",
		"latency_mean<1 5":     "not a requirement",
		"latency_mean<nan":     "not a requirement",
		"latency_mean<1 .5":    "not a requirement",
		"latency_mean<1e999":   "out of range",
		"ttft_q98<1":           "ttft_p99, untimed, valid_call_rate, valid_json_rate, weights.bytes",
		"ttft_p99.9<1":         "did you mean ttft_p99_9?",
		"ttft_p99_90<1":        "did you mean ttft_p99_9?",
		"ttft_p999<1":          "above 0 and below 100",
		"ttft_p0<1":            "above 0 and below 100",
		"througput>1":          "did you mean throughput?",
		"throughput_3p7s@4>1":  "no value at 4",
		"latency_mean@0<1":     "no value at 0",
		"throughput>1ms":       "not measured in ms",
		"attainment>=99":       "write 99% or 0.99",
		"generation_params>=1": "unknown metric",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("ttft_p99@8<=500ms")
	empty := new(results.Record)
	f.Fuzz(func(t *testing.T, text string) {
		if rule, err := Parse(text); err == nil && Judge(empty, []Rule{rule}).Result != results.Fail {
			t.Errorf("%q passes on an empty record", text)
		}
	})
}

func TestRequirementsOnQuality(t *testing.T) {
	scored := results.Quality{
		FamilyFriendlyScore: new(0.97), FamilyFriendly: &results.Judging{Interval: &[2]float64{0.93, 0.99}},
		Fidelity: &results.Fidelity{Agreement: new(0.96), AgreementInterval: &[2]float64{0.94, 0.98}, LogprobDiff: new(-0.02), LoopingShare: new(0.0)},
	}
	unfinished := results.Quality{FamilyFriendly: &results.Judging{}}
	for text, want := range map[string]results.Result{
		"family_friendly_score>=95%": results.Pass, "family_friendly.interval.low>=95%": results.Fail, "family_friendly.flagged<=0": results.Pass,
		"fidelity.agreement>=95%": results.Pass, "fidelity.agreement_interval.low>=95%": results.Fail, "fidelity.agreement_interval.high>=95%": results.Pass,
		"fidelity.logprob_diff>=-0.05": results.Pass, "fidelity.looping_share<=1%": results.Pass, "fidelity.bounded_positions<=0": results.Pass,
		"fidelity.empty_share<=1%": results.Fail, "celo_rating>=0": results.Fail,
	} {
		rules, err := ParseAll([]string{text})
		if err != nil {
			t.Fatal(err)
		}
		if got := Judge(&results.Record{Quality: scored}, rules); got.Result != want {
			t.Errorf("%s: %s", text, got.Summary)
		}
		if got := Judge(&results.Record{Quality: unfinished}, rules); got.Result != results.Fail {
			t.Errorf("%s passes an unfinished scoring", text)
		}
	}
}

func TestASearchIsJudgedByItsFullPoints(t *testing.T) {
	point := func(size, requests, failed int, latency float64) results.Point {
		return results.Point{
			BatchSize: size, Requests: requests, Failed: failed, Valid: failed == 0, LatencyMean: &latency, Throughput: new(float64(size)),
			MaxFailureRate: 0.01, Errors: map[results.ErrorClass]int{results.ClassRateLimited: failed},
		}
	}
	record := &results.Record{SLO: &results.SLO{Limit: 3}, Latencies: []results.Point{point(1, 8, 0, 2.5), point(4, 400, 0, 1), point(5, 40, 20, 1)}}
	record.Latencies[0].Windows = []results.Window{{Successes: 8}} // the last visit, which found the server alive
	record.Derive()
	for _, record.Setup.Search = range []bool{false, true} {
		for text, ofSearch := range map[string]bool{"latency_mean<2s": true, "failed==0": true, "latency_mean<0.5s": false, "latency_mean@1<2s": false, "failed@5==0": false} {
			rule, _ := Parse(text)
			if verdict := Judge(record, []Rule{rule}); (verdict.Result == results.Pass) != (ofSearch && record.Setup.Search) {
				t.Errorf("search %v, %s: %s", record.Setup.Search, text, verdict.Summary)
			}
		}
	}
}
