package report

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/results"
)

func stretch(phase int, start, seconds, rate, ttft float64) results.Point {
	p := results.Point{
		Phase: phase, Start: &start, Seconds: seconds, Rate: rate, Arrival: "poisson", OfferedRate: &rate, AchievedRate: &rate, Throughput: &rate,
		Requests: int(rate * seconds), Valid: true, Verdict: results.Pass,
		TTFTMean: &ttft, TTFTP50: new(ttft / 2), TTFTP95: &ttft, LatencyMean: new(ttft + 1), LatencyP50: new(ttft + 1), LatencyP95: new(ttft + 2),
	}
	if ttft > 0.5 {
		p.Verdict, p.Breaches = results.Fail, []results.Figure{"ttft_p95"}
	}
	return p
}

func phased(course results.OverTime, edits ...edit) *results.Run {
	return sweepRun("a100", nil, append([]edit{func(r *results.Record) {
		r.OverTime, r.SLO = course, &results.SLO{Limits: results.Limits{"ttft_p95": 0.5}}
		r.Overall = new(stretch(0, 0, 0, 0, 0.4))
		r.Overall.Start, r.Overall.Arrival, r.Overall.Verdict = nil, results.ArrivalPhases, ""
		for _, p := range r.Phases {
			r.Overall.Requests += p.Requests
		}
	}}, edits...)...)
}

func spike(edits ...edit) *results.Run {
	course := results.OverTime{
		Phases:  []results.Point{stretch(1, 0, 60, 2, 0.1), stretch(2, 60, 10, 20, 3), stretch(3, 70, 120, 2, 0.2)},
		Outages: []results.Outage{{Start: 10, Seconds: 1.5, Failed: 3, RecoverySeconds: new(0.0)}, {Start: 125, Seconds: 4, Failed: 8, RecoverySeconds: new(2.5)}},
	}
	course.Phases[2].RecoverySeconds = new(7.25)
	for _, p := range course.Phases {
		for at := *p.Start; at < *p.Start+p.Seconds; at += 5 {
			course.Slices = append(course.Slices, stretch(p.Phase, at, 5, p.Rate, *p.TTFTP95))
		}
	}
	return phased(course, edits...)
}

func printed(t *testing.T, options Options, runs ...*results.Run) string {
	t.Helper()
	var out strings.Builder
	if err := options.Text(&out, runs...); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func expectText(t *testing.T, text string, want, unwanted []string) {
	t.Helper()
	flat := strings.Join(strings.Fields(text), " ")
	for _, part := range want {
		if !strings.Contains(flat, part) {
			t.Errorf("no %q in\n%.4000s", part, text)
		}
	}
	for _, part := range unwanted {
		if strings.Contains(flat, part) {
			t.Errorf("%q in\n%.4000s", part, text)
		}
	}
}

func TestPhasesAreToldAlikeEverywhere(t *testing.T) {
	var markdown strings.Builder
	if err := Markdown(&markdown, spike()); err != nil {
		t.Fatal(err)
	}
	text := printed(t, Options{}, spike())
	for _, shown := range []string{text, markdown.String(), pageOf(t, spike())} {
		expectText(t, shown, []string{
			"stayed within a p95 TTFT of 500 ms on one A100 in phases 1 and 3, but not in phase 2: the p95 TTFT was 3000 ms.",
			"The limit held again 7.25 s into phase 3.",
			"The longest of 2 outages began at 2m5s and lasted 4.00 s; the limit held again 2.50 s after it.",
		}, []string{"batch size 0", "no throughput figure", "against throughput"})
	}
	expectText(t, text, []string{"2 20/s 10s 20.00 20.00 20.00 4.00 3000 0 fail -", "all - 3m10s", "2m5s 4.00 8 0 2.50"}, []string{"Slices"})
}

func TestFailuresAreNotToldAsSlowness(t *testing.T) {
	run := spike(func(r *results.Record) {
		r.Phases[1].Breaches, r.Phases[1].Failed = []results.Figure{results.BoundByFailures}, 50
	})
	expectText(t, printed(t, Options{}, run), []string{"in phases 1 and 3, but had too many failures in phase 2: 50 of 200 requests failed."}, nil)
}

func TestAPauseIsNotInvalid(t *testing.T) {
	run := spike(func(r *results.Record) {
		r.Phases[1] = results.Point{Phase: 2, Start: new(60.0), Seconds: 10, InvalidReason: "no request was measured"}
	})
	expectText(t, printed(t, Options{}, run), []string{"2 0/s 10s", "in phases 1 and 3."}, []string{"invalid"})
}

func TestHangUpsAndWaitsAreShownWhereThereAreAny(t *testing.T) {
	set := func(p *results.Point) { p.Cancelled, p.QueuedMean = 17, new(0.125) }
	for _, run := range []*results.Run{spike(func(r *results.Record) { set(&r.Phases[1]) }), a100(func(r *results.Record) { set(&r.Latencies[1]) })} {
		expectText(t, printed(t, Options{}, run), []string{"Cancelled Cap wait", " 17 0.125"}, nil)
	}
	expectText(t, printed(t, Options{}, spike(), a100()), nil, []string{"Cancelled", "Cap wait"})
}

func TestPhasesAreNotRanked(t *testing.T) {
	for _, shown := range []string{printed(t, Options{}, a6000(), spike(), a100()), pageOf(t, a6000(), spike(), a100())} {
		expectText(t, shown, []string{"failed phase 2", "is not ranked"}, []string{"different latency limits", "no answer"})
	}
	expectText(t, printed(t, Options{}, spike(), spike()), []string{"Runs with phases"}, []string{"Throughput within"})
}

func TestCreepIsToldWithItsInterval(t *testing.T) {
	creeping := func(run *results.Run, low, high float64) string {
		run.Record.Slices = spike().Record.Slices
		run.Record.Creep = &results.Creep{Seconds: 3600, Latency: &results.Trend{Change: (low + high) / 2, Interval: [2]float64{low, high}}}
		return printed(t, Options{}, run)
	}
	const sure = "Over 1h of steady load the mean latency crept by +12% (95% interval: +8% to +16%)."
	expectText(t, creeping(spike(), 0.08, 0.16), []string{sure}, nil)
	expectText(t, creeping(a100(), 0.08, 0.16), []string{sure}, nil)
	expectText(t, creeping(spike(), -0.01, 0.02), []string{"shows no creep (95% interval: -1% to +2%)"}, nil)
	expectText(t, creeping(a100(), -0.01, 0.02), nil, []string{"creep", "outage"})
}

// day has one bad slice, one that served little, one without a figure, and in its last hours a gap in every other.
func day() *results.Run {
	course := results.OverTime{Phases: []results.Point{stretch(1, 0, 86400, 100, 0.2)}}
	for i := range 8640 {
		noise := math.Sin(float64(i * i))
		p := stretch(1, float64(10*i), 10, 100, 0.2+0.05*noise)
		if i == 4321 {
			p = stretch(1, float64(10*i), 10, 100, 9)
		}
		p.Throughput, p.OfferedRate, p.AchievedRate = new(100+3*noise), new(100-3*noise), new(100-3*noise)
		p.Server = &results.ServerUsage{RunningMean: new(120 + 9*noise), WaitingMean: new(1 + noise), KVUseMean: new(0.5 + noise/10)}
		p.GPU = &results.GPUUsage{Utilization: new(0.9 + noise/20), MemoryBytesMax: new(7e10 + 1e5*float64(i)), PowerWatts: new(300 + 20*noise)}
		if i == 1234 {
			p.Throughput = new(7.0)
		}
		if i == 2000 || i > 6000 && i%2 == 0 {
			p.TTFTP50, p.TTFTP95, p.LatencyP50, p.LatencyP95 = nil, nil, nil, nil
		}
		course.Slices = append(course.Slices, p)
	}
	return phased(course, func(r *results.Record) { r.Overall.Windows = []results.Window{{Series: "phases", Close: 86400}} })
}

func TestThinningKeepsPeaksAndGaps(t *testing.T) {
	runs, _ := Options{}.prepare([]*results.Run{day()})
	c := runs[0].timelineChart(&requests{})
	served, slow := c.series[2], c.below[0].series[1]
	if _, y := (&chart{series: []series{served}}).extent(); y.low != 7 || len(served.points) > 2*timeCells {
		t.Errorf("%s has %d points from %g, want few from 7", served.name, len(served.points), y.low)
	}
	covers := func(second float64) int {
		return slices.IndexFunc(slow.steps, func(s span) bool { return s.low < second/3600 && second/3600 < s.high })
	}
	if i := covers(43215); i < 0 || slow.points[i].Y != 9000 {
		t.Errorf("the peak of 9000 ms is not drawn at its time")
	}
	if covers(19995) < 0 || covers(20005) >= 0 || covers(20015) < 0 {
		t.Errorf("the gap is not where the slice without a figure is")
	}
	expectText(t, printed(t, Options{Slices: true}, day()), []string{"12h0m10s", "20 of 8640", "1 of 8640 slices broke"}, nil)
}

func TestALongListedLoadIsNotReadEither(t *testing.T) {
	for requests, read := range map[int]bool{200: true, 8_640_000: false} {
		run := a100(func(r *results.Record) {
			r.Slices, r.Latencies[0].Requests, r.Latencies[0].Windows = spike().Record.Slices, requests, []results.Window{{Series: "batch-1"}}
		})
		storeWithDamagedSamples(t, run, "batch-1")
		if page := pageOf(t, run); strings.Contains(page, "cannot be read") != read || !strings.Contains(page, "Each step is a slice") {
			t.Errorf("with %d requests, want a timeline of slices, and samples read: %v", requests, read)
		}
	}
}

// A report that reads these samples warns of them.
func storeWithDamagedSamples(t *testing.T, run *results.Run, series string) {
	t.Helper()
	run.Dir = t.TempDir()
	samples, err := runpath.Samples(run.Dir, series)
	if err := cmp.Or(err, runfile.Save(run), os.MkdirAll(filepath.Dir(samples), 0o700), os.WriteFile(samples, []byte("damaged\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestADayGivesASmallReportWithoutItsSamples(t *testing.T) {
	run := day()
	storeWithDamagedSamples(t, run, "phases")
	run, err := results.Open(run.Dir)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := Write(dir, run); err != nil {
		t.Fatal(err)
	}
	files, _ := os.ReadDir(dir)
	total := 0
	for _, file := range files {
		content, _ := os.ReadFile(filepath.Join(dir, file.Name()))
		if total += len(content); file.Name() == pageFile {
			expectText(t, string(content), []string{"Time (h)", "GPU memory, peak"}, []string{"cannot be read"})
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "timeline.png")); err != nil || total > 10e6 {
		t.Errorf("the report has %d bytes; its timeline: %v", total, err)
	}
}
