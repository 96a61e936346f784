package store

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
)

var storedRuns = flag.Int("runs", 1100, "runs in the large store; over one page of a listing")

var firstNight = time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)

// TestMain lets the test's binary be a job that can be killed.
func TestMain(m *testing.M) {
	if dir := os.Getenv("RUN_TO_ADD"); dir != "" {
		s, _ := Open("s3://perf/runs", slog.Default())
		_, _, err := s.Add(context.Background(), dir)
		fmt.Println(err)
		return
	}
	m.Run()
}

func nightly(night int) results.Record {
	return results.Record{
		ModelRepo: "model", Timestamp: firstNight.AddDate(0, 0, night), Outcome: results.OutcomePassed, Setup: results.Setup{GPU: "a100"},
		Environment: results.Environment{WorkloadHash: "chat", Branch: "main", Commit: fmt.Sprintf("%07d%033d", night, 0), Hidden: map[string]string{}},
		Latencies:   []results.Point{{BatchSize: 4, Valid: true, Requests: 100, Throughput: new(2.0), LatencyMean: new(2.0)}},
	}
}

// freshJob makes a run as a new machine would: it is model_v1.
func freshJob(t *testing.T, night int, changes ...func(*results.Record)) *results.Run {
	record := nightly(night)
	for _, change := range changes {
		change(&record)
	}
	run, err := runfile.Create(t.TempDir(), record)
	if err == nil {
		err = folder(run.Dir).put(t.Context(), "samples/batch-4.jsonl", []byte(strings.Repeat(run.Record.UID+"\n", 10_000)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func open(t *testing.T, location string) *Store {
	t.Setenv("BENCH_CACHE", t.TempDir())
	s, err := Open(location, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func add(t *testing.T, s *Store, run *results.Run) string {
	t.Helper()
	id, _, err := s.Add(t.Context(), run.Dir)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

// viaProxy starts MinIO behind a handler, which passes on the requests that it wants to.
func viaProxy(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, pass http.Handler)) *testbed.MinIO {
	minio := testbed.StartMinIO(t)
	target, _ := url.Parse(minio.URL)
	pass := httputil.NewSingleHostReverseProxy(target)
	pass.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, pass) }))
	t.Cleanup(proxy.Close)
	testbed.Setenv(t, append(minio.Env(), "AWS_ENDPOINT_URL="+proxy.URL))
	return minio
}

func bothKinds(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("folder", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "store")) })
	t.Run("MinIO", func(t *testing.T) {
		testbed.Setenv(t, testbed.StartMinIO(t).Env())
		test(t, "s3://perf/runs")
	})
}

func TestJobsAddRunsAtOnceAndReadersSeeOnlyWholeOnes(t *testing.T) {
	bothKinds(t, func(t *testing.T, location string) {
		const jobs = 12
		var adding errgroup.Group
		for range jobs {
			s, run := open(t, location), freshJob(t, 0)
			adding.Go(func() error {
				_, _, err := s.Add(t.Context(), run.Dir)
				return err
			})
		}
		var done atomic.Bool
		var addErr error
		go func() { addErr = adding.Wait(); done.Store(true) }()
		reader := open(t, location)
		for last := false; !last; {
			last = done.Load()
			runs, err := reader.Runs(t.Context(), nil, 0)
			if err != nil || last && (addErr != nil || len(runs) != jobs) {
				t.Fatalf("%d runs; %v", len(runs), err)
			}
			for _, run := range runs {
				err := reader.Fetch(t.Context(), run)
				if samples, _ := os.ReadFile(filepath.Join(run.Dir, "samples", "batch-4.jsonl")); err != nil || string(samples) != strings.Repeat(run.Record.UID+"\n", 10_000) {
					t.Fatalf("%s has %d bytes of samples, or another run's; %v", run.Record.RunID, len(samples), err)
				}
			}
		}
	})
}

func TestAKillInMidUploadShowsNothingAndLosesNothing(t *testing.T) {
	var stall atomic.Bool
	halfSent, killed := make(chan struct{}, 1), make(chan struct{})
	minio := viaProxy(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if stall.Load() && r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "batch-4.jsonl") {
			r.Body = io.NopCloser(io.MultiReader(io.LimitReader(r.Body, 100_000), stalled{halfSent, killed}))
		}
		pass.ServeHTTP(w, r)
	})
	s, run := open(t, "s3://perf/runs"), freshJob(t, 1)
	first := add(t, s, freshJob(t, 0))
	stall.Store(true)
	job := exec.Command(os.Args[0])
	job.Env = append(os.Environ(), "RUN_TO_ADD="+run.Dir)
	if err := job.Start(); err != nil {
		t.Fatal(err)
	}
	<-halfSent
	_ = job.Process.Kill()
	_ = job.Wait()
	stall.Store(false)
	close(killed)
	if runs, err := s.Runs(t.Context(), nil, 0); err != nil || len(runs) != 1 || runs[0].Record.ID() != first {
		t.Fatalf("after the kill the store has %d runs; %v", len(runs), err)
	}

	minio.Kill()
	s.objects.(bucket).Client.Tuning.Tries = 1
	if _, _, err := s.Add(t.Context(), run.Dir); err == nil {
		t.Fatal("a store that is down took the run")
	}
	if found, err := s.Latest(t.Context(), Query{}); found != nil || err == nil {
		t.Fatal("a store that is down passes for an empty one")
	}
	minio.Start(t)
	id := add(t, s, run)
	if found, err := s.Find(t.Context(), id); err != nil || found.Record.UID != run.Record.UID {
		t.Fatal(err)
	}
	if _, sent, err := s.Add(t.Context(), run.Dir); sent || err != nil {
		t.Errorf("it is sent a second time; %v", err)
	}
}

// stalled is the rest of a body that never comes.
type stalled struct {
	reached, killed chan struct{}
}

func (s stalled) Read([]byte) (int, error) {
	s.reached <- struct{}{}
	<-s.killed
	return 0, io.ErrUnexpectedEOF
}

func TestLatestPicksTheNewestPassingRunThatCompares(t *testing.T) {
	bothKinds(t, func(t *testing.T, location string) {
		s, candidate := open(t, location), new(nightly(99))
		expect := func(why, want string, labels map[string]string) {
			t.Helper()
			got := ""
			run, err := s.Latest(t.Context(), Query{Labels: labels, Like: candidate})
			if run != nil {
				got = run.Record.ID()
			}
			if got != want || err != nil {
				t.Errorf("%s: got %q, want %q; %v", why, got, want, err)
			}
		}
		onMain := map[string]string{"branch": "main"}
		expect("an empty store", "", onMain)
		old, good := add(t, s, freshJob(t, 0)), add(t, s, freshJob(t, 1))
		for _, unfit := range []func(*results.Record){
			func(r *results.Record) { r.Environment.WorkloadHash = "other" },
			func(r *results.Record) { r.Setup.GPU = "h100" },
			func(r *results.Record) { r.GPUCounts = map[string]int{"A100": 2} },
			func(r *results.Record) { r.ModelRepo = "other" },
			func(r *results.Record) { r.Setup.Variant = "fp8" },
			func(r *results.Record) { r.Simulated = true },
			func(r *results.Record) { r.Latencies[0].BatchSize = 8 },
			func(r *results.Record) { r.Outcome = results.OutcomeModelFailed },
			func(r *results.Record) { r.Outcome = results.OutcomeNotMeasured },
			func(r *results.Record) { r.Setup.Side = "baseline" },
			func(r *results.Record) { r.Environment.Branch = "topic" },
			func(r *results.Record) { r.Environment.PullRequest = true },
		} {
			add(t, s, freshJob(t, 2, unfit))
		}
		lost := add(t, s, freshJob(t, 3, func(r *results.Record) {
			r.Outcome, r.Gate = results.OutcomeModelFailed, &results.Verdict{Result: results.Fail, Baseline: good}
		}))
		expect("the branch", good, onMain)
		expect("a commit's first digits", old, map[string]string{"commit": "00000000"})
		expect("a tag that no run has", "", map[string]string{"release": "1"})
		tag := func(id, key, value string) {
			if err := s.Tag(t.Context(), id, map[string]string{key: value}); err != nil {
				t.Fatal(err)
			}
		}
		tag(old, "release", "1")
		expect("a later tag", old, map[string]string{"release": "1"})
		tag(lost, "release", "1")
		expect("a promoted run", lost, map[string]string{"release": "1"})
		expect("a tag that the query does not name", good, onMain)
		tag(lost, "release", "")
		expect("a tag that was taken off", old, map[string]string{"release": "1"})
		tag(good, GateTag, "fail")
		expect("a run that lost later", old, onMain)
		tag(lost, GateTag, "pass")
		expect("an accepted slowdown", lost, onMain)
		if runs, err := s.Runs(t.Context(), map[string]string{"gpu": "a100"}, 2); err != nil || len(runs) != 2 || runs[1].Record.Tags[GateTag] != "pass" {
			t.Errorf("the last two are %v; %v", runs, err)
		}
	})
}

func TestLatestKeepsToTheCandidatesOwnLine(t *testing.T) {
	s, candidate := open(t, t.TempDir()), new(nightly(99))
	named := func(name string) func(*results.Record) { return func(r *results.Record) { r.Setup.Scenario = name } }
	vllm, sglang := add(t, s, freshJob(t, 0, named("vllm"))), add(t, s, freshJob(t, 1, named("sglang")))
	proposed := add(t, s, freshJob(t, 2, func(r *results.Record) { r.Environment.PullRequest = true }))
	add(t, s, freshJob(t, 3, func(r *results.Record) {
		r.Environment.Branch, r.Gate = "", &results.Verdict{Result: results.Pass, Baseline: vllm} // a step of git bisect
	}))
	for _, verdict := range []string{"inconclusive", "unjudged"} {
		add(t, s, freshJob(t, 4, func(r *results.Record) { r.Tags = map[string]string{GateTag: verdict} }))
	}
	expect := func(name, want string, labels map[string]string) {
		t.Helper()
		candidate.Setup.Scenario = name
		if run, err := s.Latest(t.Context(), Query{Labels: labels, Like: candidate}); run == nil || run.Record.ID() != want {
			t.Errorf("%q with %v does not get %s; %v", name, labels, want, err)
		}
	}
	expect("", sglang, nil)
	expect("vllm", vllm, nil)
	expect("new", sglang, nil)
	expect("vllm", sglang, map[string]string{"name": "sglang"})
	expect("", proposed, map[string]string{"commit": "0000002"})
	promotedBeforeItWasSent := add(t, s, freshJob(t, 5, func(r *results.Record) {
		r.Outcome, r.Gate, r.Tags = results.OutcomeModelFailed, &results.Verdict{Result: results.Fail, Baseline: vllm}, map[string]string{GateTag: "pass"}
	}))
	expect("", promotedBeforeItWasSent, nil)
}

func TestAStoresCopyCannotBeChanged(t *testing.T) {
	s, run := open(t, t.TempDir()), freshJob(t, 0)
	tag := func(record *results.Record) { record.SetTags(map[string]string{"release": "1"}) }
	if err := runstore.Amend(filepath.Join(s.local, add(t, s, run)), tag); err == nil || !strings.Contains(err.Error(), "a store's copy") {
		t.Errorf("it was changed behind the index: %v", err)
	}
}

func TestADamagedBaselineIsAnErrorAndIsOnlyLeftOutOfLists(t *testing.T) {
	s := open(t, t.TempDir())
	add(t, s, freshJob(t, 0))
	run := freshJob(t, 1)
	if err := os.Truncate(filepath.Join(s.local, add(t, s, run), "record.json"), 100); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Latest(t.Context(), Query{}); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("an older run stands in: %v", err)
	}
	if runs, err := s.Runs(t.Context(), nil, 0); err != nil || len(runs) != 1 {
		t.Errorf("%d runs; %v", len(runs), err)
	}
	add(t, s, run)
	if found, err := s.Latest(t.Context(), Query{}); err != nil || found.Record.UID != run.Record.UID {
		t.Errorf("sending it again did not mend it: %v", err)
	}
}

func TestFindingABaselineAmongManyReadsAFewObjects(t *testing.T) {
	var reads, lists atomic.Int64
	viaProxy(t, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.URL.Query().Has("list-type") {
			lists.Add(1)
		} else if r.Method != http.MethodPut {
			reads.Add(1)
		}
		pass.ServeHTTP(w, r)
	})
	s := open(t, "s3://perf/runs")
	oldest := add(t, s, freshJob(t, 0))
	// The others have only their names in the index, so to read one is an error.
	var adding errgroup.Group
	adding.SetLimit(8)
	for night := 1; night < *storedRuns; night++ {
		adding.Go(func() error {
			record := nightly(night)
			if record.Environment.Branch = "topic"; night%2 == 0 {
				record.Environment.Branch, record.Outcome = "main", results.OutcomeModelFailed
			}
			return s.objects.put(t.Context(), fmt.Sprintf("%s/%s.run.0.%s", indexFolder, stemOf(&record), labelDigests(labelsOf(&record))), nil)
		})
	}
	if err := adding.Wait(); err != nil {
		t.Fatal(err)
	}
	expect := func(want string, mostLists int) {
		reads.Store(0)
		lists.Store(0)
		began := time.Now()
		run, err := s.Latest(t.Context(), Query{Labels: map[string]string{"branch": "main"}, Like: new(nightly(-1))})
		t.Logf("%d objects read and %d pages listed in %v", reads.Load(), lists.Load(), time.Since(began))
		if err != nil || run.Record.ID() != want || reads.Load() > 2 || lists.Load() > int64(mostLists) {
			t.Errorf("got %v; %v", run, err)
		}
	}
	expect(oldest, *storedRuns/1000+1)
	expect(add(t, s, freshJob(t, *storedRuns)), 1)
}
