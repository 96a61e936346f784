package results_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/results"
)

func derived(limit float64, points ...results.Point) *results.Record {
	record := &results.Record{Latencies: slices.Clone(points), SLO: &results.SLO{Limit: limit}}
	record.Derive()
	return record
}

func TestHeadlineReproducesThePages(t *testing.T) {
	near(t, "A6000", derived(3.7, a6000Rows...).Throughput3p7s, 0.64, 0)
	reversed := slices.Clone(a100Rows)
	slices.Reverse(reversed)
	record := derived(5.042550326585769, reversed...)
	near(t, "A100", record.Throughput3p7s, 1.35, 0)
	near(t, "batch size at another limit", record.SLO.BatchSize, 8, 1e-3)
	near(t, "throughput at another limit", record.SLO.Throughput, *a100Rows[4].Throughput, 1e-4)
	if warnings := record.Review(); len(warnings) > 0 {
		t.Errorf("a healthy sweep got %+v", warnings)
	}
}

func TestNoAnswerOutsideTheMeasuredMeans(t *testing.T) {
	fast := derived(3.7, a100Rows[:2]...)
	near(t, "at least", fast.SLO.AtLeast, 1.0490382049217908, 0)
	slow := derived(3.7, a100Rows[2:]...)
	for _, record := range []*results.Record{fast, slow, derived(3.7)} {
		if record.Throughput3p7s != nil || record.SLO.Throughput != nil || record.SLO.Reason == "" {
			t.Errorf("slo = %+v", record.SLO)
		}
	}
	if slow.SLO.AtLeast != nil {
		t.Error("a server over the limit has no lower bound")
	}
}

func TestInvalidPointFeedsNoAnswer(t *testing.T) {
	bad := row(4, 9, 5)
	bad.Valid = false
	record := derived(3.7, row(1, 0.5, 2), bad)
	if near(t, "at least", record.SLO.AtLeast, 0.5, 0); record.Throughput3p7s != nil {
		t.Errorf("throughput_3p7s = %v", *record.Throughput3p7s)
	}
}

func sentences(record *results.Record) []string {
	record.SetWarnings(nil)
	return record.Warnings
}

func warns(t *testing.T, record *results.Record, want string) {
	t.Helper()
	if all := strings.Join(sentences(record), "\n"); strings.Count(all, want) != 1 {
		t.Errorf("want one warning with %q, got %q", want, all)
	}
}

func TestFirstOfSeveralCrossingsIsTaken(t *testing.T) {
	record := derived(3.7, row(1, 1/3.5, 3.5), row(2, 2/3.9, 3.9), row(3, 3/3.6, 3.6), row(4, 4/4.2, 4.2))
	near(t, "throughput_3p7s", record.Throughput3p7s, 0.41, 0) // 1.5 / 3.7
	near(t, "the most served within the limit", record.SLO.Throughput, 3/3.6, 1e-9)
	warns(t, record, "more than once")
}

func TestReview(t *testing.T) {
	warns(t, derived(3.7, row(4, 1.8, 2)), "Little's law")
	short := results.Point{BatchSize: 1, Errors: map[results.ErrorClass]int{results.ClassWrongLength: 5}}
	record := derived(3.7, short, short)
	record.Workload.Output = "forced"
	warns(t, record, "ignore_eos")
}

func TestNamesFollowThePages(t *testing.T) {
	for _, page := range []struct{ repo, id, group string }{
		{"ChaiML/Valentino-Hazbin-Hotel_Valentino-Stati250716224551_sft", "chaiml-valentino-hazbin-_5035_v1", "ChaiML/Valentino-Hazbin-"},
		{"ChaiML/extracted_felix_mafia_merged", "chaiml-extracted-felix-_59310_v1", "ChaiML/extracted_felix_m"},
		{"ChaiML/pony-v4-gm4-31b-lr5e6ep2g16", "chaiml-pony-v4-gm4-31b-_30120_v1", "ChaiML/pony-v4-gm4-31b-l"},
		{"Qwen/Qwen2.5_7B", "qwen-qwen2-5-7b_v1", "Qwen/Qwen2.5_7B"},
		{"../a b", "a-b_v1", "../a b"},
	} {
		run, err := runfile.Create(t.TempDir(), results.Record{ModelRepo: page.repo})
		if err != nil {
			t.Fatal(err)
		}
		r := &run.Record
		if r.SubmissionID != page.id || r.ModelGroup != page.group || r.DisplayName != page.id {
			t.Errorf("%s gave %s, %s", page.repo, r.SubmissionID, r.ModelGroup)
		}
	}
}

func TestSizeAndDate(t *testing.T) {
	for parameters, want := range map[int64]string{24096691200: "24B", 134515008: "135M", 999_600_000: "1B", 0: ""} {
		record := results.Record{ModelNumParameters: parameters, Timestamp: time.Date(2025, 7, 17, 6, 9, 15, 0, time.UTC)}
		if record.Derive(); record.ModelSize != want || record.USPacificDate != "2025-07-16" {
			t.Errorf("%d gave %q on %s", parameters, record.ModelSize, record.USPacificDate)
		}
	}
}
