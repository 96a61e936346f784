package results_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

// tallied is a point of equal requests at batch size 1, whose worker idles after each.
func tallied(criteria results.Criteria, requests int, latency, idle float64, window results.Window) results.Point {
	tally := results.NewTally(criteria)
	for i := range requests {
		tally.Add(&results.Sample{Phase: results.Measured, Start: float64(i) * (latency + idle), Latency: latency})
	}
	window.Close = float64(requests) * (latency + idle)
	tally.EndWindow(window)
	point := tally.Point()
	point.BatchSize = 1
	return point
}

func says(t *testing.T, record *results.Record, want, never string) {
	t.Helper()
	if all := strings.Join(sentences(record), "\n"); !strings.Contains(all, want) || strings.Contains(all, never) {
		t.Errorf("want %q and not %q, got %q", want, never, all)
	}
}

func TestLittlesLawNamesItsCause(t *testing.T) {
	late := tallied(results.Criteria{}, 200, 2, 1, results.Window{})
	says(t, derived(3.7, late), "waited 1 s after a reply's last token", "Raise")
	brief := tallied(results.Criteria{}, 200, 0.002, 0.0005, results.Window{})
	says(t, derived(3.7, brief), "bench itself takes 0.5 ms", "Raise")

	uneven := results.Point{
		BatchSize: 8, Valid: true, Requests: 16, Throughput: new(3.0), LatencyMean: new(2.0), LatencyP50: new(1.0), LatencyP99: new(9.0),
	}
	record := derived(3.7, uneven)
	says(t, record, "too short for latencies that vary this much. Raise --requests", "--duration")
	record.Load = results.Load{"sweep.duration": "10s"}
	says(t, record, "Raise --duration", "--requests")
	record.Imported = &results.Import{}
	says(t, record, "Measure with more requests", "--")
}

func TestAStallMarksItsPointWhateverTheMeanLag(t *testing.T) {
	stall := results.Window{WakeLag: 0.001, LongestStall: 2.2, Stalled: 2.2}
	record := derived(3.7, tallied(results.Criteria{}, 5000, 0.6, 0, stall))
	says(t, record, "bench itself stalled for 2.2 s", "Little")
	if caveats := record.Caveats(); len(caveats) != 1 || record.Latencies[0].ClientStall != 2.2 {
		t.Errorf("%q", caveats)
	}
	if allowed := tallied(results.Criteria{MaxClientLag: 3}, 5000, 0.6, 0, stall); allowed.ClientStall != 0 {
		t.Error("a stall that the user allows is marked")
	}
	if slow := tallied(results.Criteria{}, 10, 100, 0, stall); slow.ClientStall != 0 {
		t.Error("a stall of 2% of a request is marked")
	}
}

func TestTheLagThatIsAdvisedWouldAccept(t *testing.T) {
	lagging := results.Window{WakeLag: 2.959}
	says(t, derived(3.7, tallied(results.Criteria{}, 10, 1, 0, lagging)), "BENCH_MAX_CLIENT_LAG=3s ", "50ms")
	if !tallied(results.Criteria{MaxClientLag: 3}, 10, 1, 0, lagging).Valid {
		t.Error("it does not")
	}
}

func TestEachClassOfFailureIsNamedWithItsOwnAdvice(t *testing.T) {
	tally := results.NewTally(results.Criteria{})
	for class, count := range map[results.ErrorClass]int{"": 20, results.ClassServer: 5, results.ClassRateLimited: 3, results.ClassTimeout: 1} {
		for range count {
			tally.Add(&results.Sample{Phase: results.Measured, Latency: 1, Error: class, Detail: "no"})
		}
	}
	says(t, derived(3.7, tally.Point()), "9 of 29 requests failed, 5 as http_5xx (no), 3 as rate_limited, 1 as timeout. For http_5xx, look at the server's log. "+
		"For rate_limited, lower the load, or raise the server's rate limit. For timeout, raise --timeout", "--requests")
}

func TestOnlyAPercentileWithALimitWarnsOfTooFewRequests(t *testing.T) {
	for requests, warned := range map[int]bool{200: true, 298: true, 299: false} {
		record := derived(3.7, tallied(results.Criteria{}, requests, 1, 0, results.Window{}))
		if got := record.Findings(); len(got) > 0 {
			t.Errorf("%d healthy requests: %+v", requests, got)
		}
		record.SLO.Limits = results.Limits{"latency_p90": 2, "latency_p99": 2}
		if got := record.Findings(); warned != (len(got) == 1 && got[0].Detail == "latency_p99") {
			t.Errorf("%d requests: %+v", requests, got)
		}
	}
}

func TestOnlyNotesAreCarriedOver(t *testing.T) {
	notes := []string{
		"The server did not count a prompt's tokens, so lengths assume one token a word. Turn on its usage reports for exact lengths.",
		"The run was resumed, so its points were not measured in one sitting. Run it anew if the machine or the server has changed.",
	}
	// As the release that stored only sentences worded them.
	uncoded := results.Record{Warnings: append(slices.Clone(notes),
		"The point at 2.5 requests/s is invalid and feeds no answer: no request was measured. Look at the server's log.",
		"At 8 requests/s the server is overloaded: it finished 6 requests/s and its backlog kept growing, so the latencies depend on how long the point ran. Lower the rate.",
		"At batch size 4 the mean latency changed by +9% between the halves of the window, so the server was not steady: it is near its capacity or has other work.",
		"At batch size 4 throughput times mean latency is 3.60, which breaks Little's law: the window was too short, or workers waited between requests.",
		"The figures cross the limit more than once; the answer is the first crossing. Raise --requests (sweep.requests) to lower the noise.",
		"The server did not give the forced output length: it ignores ignore_eos or n, or its context is too short.",
		"The server reports no usage and has no tokenizer route, so each chunk was counted as one token. Turn on its usage reports for exact token figures.",
		"The server counted 99.0 tokens a prompt where 1024 were asked for. Compare runs by input_tokens_mean, or change --input-tokens (max_input_tokens).",
		"Each reply's chunks arrived together, so TTFT, TPOT and ITL are not the model's. Turn off buffering in the gateway or proxy.",
		"Too few requests to bound p90 and p99 at batch size 1, 2: p90 needs 29 and p99 299. Raise --requests (sweep.requests).",
		"The 100 judged replies come from only 48 different conversations, so they are not independent and the standard error is too small.",
		"3 replies failed or were not judged, and are left out of the score. If all were unsafe it would be 0.9000. Score the run again to retry them.",
		"2 replies were empty, and are left out of the score. Check the formatter and the stopping words.",
		"The judge is odd.", "The baseline is odd.",
	), Quality: results.Quality{
		FamilyFriendly: &results.Judging{Warnings: []string{"The judge is odd."}}, Fidelity: &results.Fidelity{Warnings: []string{"The baseline is odd."}},
	}}
	if got := uncoded.StoredNotes(); !slices.Equal(got, notes) {
		t.Errorf("of a record without codes: %q", got)
	}

	for _, want := range [][]string{notes, nil} {
		coded := derived(3.7, tallied(results.Criteria{}, 200, 2, 1, results.Window{}))
		coded.SetWarnings(want)
		coded.Warnings[len(want)] = "A wording of the past."
		var read results.Record
		if stored, err := json.Marshal(coded); err != nil || json.Unmarshal(stored, &read) != nil {
			t.Fatal(err)
		}
		if got := read.StoredNotes(); !slices.Equal(got, want) || read.CodedWarnings[0].Code != "littles_law" {
			t.Errorf("of a record with codes: %q", got)
		}
	}
}

func TestALowerBoundNamesWhatEndedTheSweep(t *testing.T) {
	for largest, want := range map[string]string{"8": "--max-batch-size", "64": "--max-time"} {
		record := derived(3.7, row(1, 1, 1), row(8, 4, 2))
		record.Setup.Search, record.Load = true, results.Load{"sweep.max_batch_size": largest}
		if got := record.SweepFurther(); !strings.Contains(got, want) {
			t.Errorf("up to %s: %s", largest, got)
		}
	}
}
