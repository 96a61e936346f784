package report

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"slices"
	"time"

	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/internal/io/spill"
	"github.com/servebench/servebench/results"
)

// A page of any run stays small because only this many requests are drawn.
const (
	mostTimelineRequests = 2400
	mostStressRequests   = 300
)

type requestKind uint8

const (
	measuredRequest requestKind = iota
	unmeasuredRequest
	failedRequest
)

// request is a mark on a chart: at is its start, or its place in a stress attempt.
type request struct {
	at, latency float64
	kind        requestKind
}

// requests is what the charts need of a run's samples and telemetry. It is empty for a run without them.
type requests struct {
	// stress has one entry an attempt, or none.
	stress        [][]request
	distributions []distribution
	// timeline lays the windows end to end, and holds a thinned choice of all the requests.
	timeline []request
	all      int
	bands    []band
	// gauges has a line for each of gaugeKinds.
	gauges []plotter.XYs
	// damage says why samples that exist are not shown.
	damage error
}

// distribution holds the latency at each of distributionShares.
type distribution struct {
	point     results.Point
	latencies []float64
}

var distributionShares = func() (shares []float64) {
	for share := 0.0; share < 100; share += 2 {
		shares = append(shares, share)
	}
	return append(shares, 99, 99.9, 100)
}()

// long is true of a run over time whose samples would take more than seconds to read. Its slices stand in for them.
func (r *run) long() bool {
	const mostRead = 250_000
	requests := 0
	for _, p := range r.Points() {
		requests += p.Requests
	}
	return len(r.Slices) > 0 && requests > mostRead
}

// inItsFolder is false for a record that was copied elsewhere, beside files that may be another run's or the user's own.
func inItsFolder(r *results.Run) bool {
	if r.Dir == "" {
		return false
	}
	there, err := results.Open(r.Dir)
	return err == nil && there.Record.SubmissionID == r.Record.SubmissionID && there.Record.Timestamp.Equal(r.Record.Timestamp)
}

func (r *run) readRequests() *requests {
	seen := &requests{}
	if !r.inItsFolder() {
		return seen
	}
	if err := seen.readStress(r); err != nil {
		seen.stress = nil
		seen.note(err)
	}
	if r.HasPhases() || r.long() {
		return seen
	}
	if err := seen.readSweep(r); err != nil {
		*seen = requests{stress: seen.stress, damage: seen.damage}
		seen.note(err)
	}
	return seen
}

// note lets a run whose samples were deleted pass without a word.
func (seen *requests) note(err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		seen.damage = cmp.Or(seen.damage, err)
	}
}

func readSeries(r *run, name string) (*spill.List[request], error) {
	if name == "" {
		return nil, fs.ErrNotExist
	}
	read := new(spill.List[request])
	for sample, err := range sampleTimes(r.stored, name) {
		if err != nil {
			return nil, err
		}
		mark := request{at: sample.Start, latency: sample.Latency}
		if sample.Failed {
			mark.kind = failedRequest
		} else if sample.Phase == results.WarmUp || sample.Phase == results.CoolDown {
			mark.kind = unmeasuredRequest
		}
		read.Append(mark)
	}
	return read, nil
}

func (seen *requests) readStress(r *run) (err error) {
	defer spill.Recover(&err)
	for _, attempt := range r.Stress {
		all, err := readSeries(r, attempt.Series)
		if err != nil {
			return err
		}
		read := slices.Collect(all.All())
		slices.SortStableFunc(read, func(a, b request) int { return cmp.Compare(a.at, b.at) })
		for i := range read {
			read[i].at = float64(i + 1)
		}
		seen.stress = append(seen.stress, thinned(spill.Of(read), mostStressRequests))
	}
	return nil
}

func (seen *requests) readSweep(r *run) (err error) {
	defer spill.Recover(&err)
	type stretch struct {
		point  int
		window results.Window
	}
	points := r.allPoints()
	var stretches []stretch
	for i, p := range points {
		for _, window := range p.Windows {
			stretches = append(stretches, stretch{i, window})
		}
	}
	slices.SortStableFunc(stretches, func(a, b stretch) int { return a.window.Origin.Compare(b.window.Origin) })

	latencies := make([]spill.List[float64], len(points))
	readings := gauges{}
	var clock float64
	var ended time.Time
	for _, s := range stretches {
		read, err := readSeries(r, s.window.Series)
		if err != nil {
			return err
		}
		if read.Len() == 0 {
			continue
		}
		times := emptySpan()
		for sample := range read.All() {
			times.cover(sample.at, sample.at+sample.latency)
			if sample.kind == measuredRequest {
				latencies[s.point].Append(sample.latency)
			}
		}
		// A search begins a visit while the last one's requests are still in flight.
		at := func(seconds float64) time.Time {
			return s.window.Origin.Add(time.Duration(seconds * float64(time.Second)))
		}
		if last := len(seen.bands) - 1; r.Setup.Search && last >= 0 && ended.After(at(times.low)) {
			clock = max(clock-ended.Sub(at(times.low)).Seconds(), seen.bands[last].from)
			seen.bands[last].to = clock
		}
		ended = at(times.high)
		for _, sample := range thinned(read, mostTimelineRequests) {
			sample.at += clock - times.low
			seen.timeline = append(seen.timeline, sample)
		}
		if err := readings.read(r, s.window, times, clock); err != nil {
			return err
		}
		label := loadOf(&points[s.point]) + wordIf(points[s.point].Rate > 0, "/s")
		seen.bands, seen.all = append(seen.bands, band{from: clock, to: clock + times.high - times.low, label: label}), seen.all+read.Len()
		read.Clear()
		clock += times.high - times.low
	}
	for kind := range gaugeKinds {
		seen.gauges = append(seen.gauges, readings.line(kind, clock))
	}
	seen.timeline = thinned(spill.Of(seen.timeline), mostTimelineRequests)
	for i, p := range points {
		if r.onCurve(p) && latencies[i].Len() > 0 {
			seen.distributions = append(seen.distributions, distribution{p, quantiles(&latencies[i])})
		}
		latencies[i].Clear()
	}
	return nil
}

func quantiles(values *spill.List[float64]) (at []float64) {
	sorted := spill.Sorted(values)
	defer sorted.Clear()
	for _, share := range distributionShares {
		at = append(at, spill.Percentile(sorted.Len(), sorted.At, share))
	}
	return at
}

// thinned keeps one request of each kind in each cell of a grid, which coarsens until few enough are left.
// Unlike a random choice, that keeps outliers and lone failures.
func thinned(all *spill.List[request], most int) []request {
	height := func(sample request) float64 { return math.Log(max(sample.latency, 1e-6)) }
	for columns := 400.0; all.Len() > most && columns >= 1; columns *= 0.8 {
		x, y := emptySpan(), emptySpan()
		for sample := range all.All() {
			x.cover(sample.at)
			y.cover(height(sample))
		}
		rows, taken := columns/4, map[[3]int16]bool{}
		var kept []request
		for sample := range all.All() {
			cell := [3]int16{int16(columns * x.share(sample.at)), int16(rows * y.share(height(sample))), int16(sample.kind)}
			if !taken[cell] {
				taken[cell] = true
				kept = append(kept, sample)
			}
		}
		all = spill.Of(kept)
	}
	return slices.Collect(all.All())
}
