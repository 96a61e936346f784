package history

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/results"
)

func TestWhichNightsFormASeries(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(n int, r *results.Record)
		want []int
	}{
		"a new port": {func(n int, r *results.Record) { r.Setup.URL = fmt.Sprint("http://127.0.0.1:", 40000+n) }, []int{10}},
		"a new pod":  {func(n int, r *results.Record) { r.Setup.URL = fmt.Sprintf("http://10.0.0.%d:8000", n) }, []int{10}},
		"two ports":  {func(n int, r *results.Record) { r.Setup.URL = fmt.Sprint("http://127.0.0.1:", 8000+n%2) }, []int{5, 5}},
		"two hosts":  {func(n int, r *results.Record) { r.Setup.URL = fmt.Sprintf("http://gpu%d:%d", n/5, 8000+n) }, []int{5, 5}},
		"two spellings": {func(n int, r *results.Record) {
			r.Setup.URL = []string{"http://localhost:1/v1/", "http://127.0.0.1:1"}[n%2]
		}, []int{10}},
		"a dated name":    {func(n int, r *results.Record) { r.Setup.Scenario = fmt.Sprint("nightly-2026-03-", 10+n) }, []int{10}},
		"a night again":   {func(n int, r *results.Record) { r.Setup.Scenario = fmt.Sprint("nightly-", min(n, 8)) }, []int{10}},
		"any new name":    {func(n int, r *results.Record) { r.Setup.Scenario = string(rune('p' + n)) }, []int{10}},
		"two dated names": {func(n int, r *results.Record) { r.Setup.Scenario = fmt.Sprint([]string{"vllm-", "sglang-"}[n%2], n/2) }, []int{5, 5}},
		"two fixed names": {func(n int, r *results.Record) { r.Setup.Scenario = fmt.Sprint("tp", 1+n%2) }, []int{5, 5}},
		"a new workspace": {func(n int, r *results.Record) { r.ModelRepo = fmt.Sprintf("/builds/%d/m.gguf", n) }, []int{10}},
		"fresh jobs": {func(n int, r *results.Record) {
			r.SubmissionID, r.UID, r.Timestamp = "m_v1", fmt.Sprint(n), night(0, 1).Record.Timestamp
		}, []int{10}},
		"two branches":  {func(n int, r *results.Record) { r.Environment.Branch = []string{"main", "next"}[n%2] }, []int{5, 5}},
		"an upgrade":    {func(n int, r *results.Record) { r.Environment.Branch = []string{"", "main"}[n/5] }, []int{10}},
		"a bisection":   {func(n int, r *results.Record) { r.Environment.Branch = []string{"main", ""}[n/7] }, []int{3, 7}},
		"a fork's main": {func(n int, r *results.Record) { r.Environment.Branch, r.Environment.PullRequest = "main", n > 6 }, []int{7}},
	} {
		var stored []Stored
		for n := range 10 {
			stored = append(stored, night(n, 1, func(r *results.Record) { c.edit(n, r) }))
		}
		var got []int
		for _, series := range analysed(t, stored...).Series {
			got = append(got, len(series.Runs))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: series of %v runs, want %v", name, got, c.want)
		}
	}
}

func TestAStepNamesItsCommitsAndSettings(t *testing.T) {
	var stored []Stored
	root := t.TempDir()
	for n := range 8 {
		s := night(n, float64(1+n/7), func(r *results.Record) { r.Environment.Commit = fmt.Sprint("c", n) })
		dir := filepath.Join(root, s.Record.ID())
		scenario := fmt.Sprintf("name: n%d\ndeploy:\n  env: {API_TOKEN: hunter2-%[1]d-secret}\n  sim: {itl: %dms}\nsweep:\n  batch_sizes:\n  - %[2]d\n", n, 1+n/7)
		if os.Mkdir(dir, 0o755) != nil || os.WriteFile(filepath.Join(dir, runpath.Scenario), []byte(scenario), 0o644) != nil {
			t.Fatal("cannot write")
		}
		stored = append(stored, Stored{filepath.Join(dir, runpath.Record), s.Record})
	}
	change := analysed(t, stored...).Series[0].Figures[0].Changes[0]
	if got := fmt.Sprint(change.Commits, change.Differences); got != "c6..c7[{deploy.sim.itl 1ms 2ms} {sweep.batch_sizes [1] [2]}]" || !change.Unconfirmed {
		t.Errorf("got %+v", change)
	}
}
