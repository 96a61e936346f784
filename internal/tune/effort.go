package tune

// How long one start is measured: briefly, and then for longer while it may still win.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/gate"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const (
	// A brief look lasts as long as briefRequests in a row at the answer, and at least shortestLook. Any less, and a server
	// that ends its requests in batches seems to serve what its luckiest window did.
	briefRequests, shortestLook = 25, 3 * time.Second
	// A full trial is fullLooks brief ones, and a round roundLooks.
	fullLooks, roundLooks = 4, 2
	// wantedError is the half-width at which more time would not change the ranking, since starts differ by as much.
	wantedError = 0.04
)

// server is one that is up, as a pipeline's session is.
type server interface {
	Measure(context.Context, scenarios.Sweep) error
	Record() *results.Record
	IdleLatency() time.Duration
}

// effort adds looks at one server until its job has a figure.
type effort struct {
	server
	job
	// beaten reports a throughput that could not win.
	beaten func(throughput float64) bool
}

func (e effort) measure(ctx context.Context, sweep scenarios.Sweep) error {
	listed := len(sweep.BatchSizes)+len(sweep.Rates)+sweep.Requests > 0 || sweep.Duration > 0
	enough := fullLooks
	if e.confirms && (!e.inFull || !listed) {
		enough = roundLooks
	}
	if listed {
		return e.repeatPoints(ctx, sweep, enough)
	}
	return e.lengthenSearch(ctx, sweep, enough)
}

// repeatPoints measures a part of each listed point in a look. Failures are judged as those of the whole point.
func (e effort) repeatPoints(ctx context.Context, sweep scenarios.Sweep, enough int) error {
	if sweep.Duration == 0 {
		sweep.Requests = (cmp.Or(sweep.Requests, profiles.DefaultRequests) + fullLooks - 1) / fullLooks
	}
	sweep.Duration /= fullLooks
	for sweep.Repeats = 1; ; sweep.Repeats *= 2 {
		err := e.Measure(ctx, sweep)
		if gate.MayRecover(err, e.Record(), sweep, fullLooks) {
			continue
		}
		if err != nil || sweep.Repeats >= enough || e.decided(sweep.Repeats, true) {
			return err
		}
	}
}

// lengthenSearch doubles its time, up to what enough looks take at the answer's latency.
func (e effort) lengthenSearch(ctx context.Context, sweep scenarios.Sweep, enough int) error {
	// Until the answer is known, a lone request's time stands in for one there.
	first, longest := max(briefRequests*e.IdleLatency(), shortestLook), cmp.Or(sweep.MaxTime, profiles.DefaultMaxTime)
	wanted, reached := longest, 0.0
	for looks := 1; ; looks *= 2 {
		sweep.Repeats, sweep.MaxTime = 1, min(time.Duration(looks)*first, wanted)
		if err := e.Measure(ctx, sweep); err != nil || sweep.MaxTime == longest {
			return err
		}
		record, before := e.Record(), reached
		for _, point := range record.Points() {
			reached = max(reached, point.Load())
		}
		wanted = longest
		// A search that ran out of time on its way up knows only a lower bound.
		if record.SLO.AtLeast != nil && (looks == 1 || reached > before) && (sweep.OpenLoop() || reached < float64(sweep.MaxBatchSize)) {
			continue
		}
		spent, settled := looks >= enough, true
		if served, _ := servedBy(record); served > 0 {
			brief := max(time.Duration(briefRequests**atAnswer(record).LatencyMean*float64(time.Second)), first)
			wanted = min(time.Duration(enough)*brief, longest)
			spent, settled = 5*sweep.MaxTime >= 4*wanted, sweep.MaxTime >= brief
		}
		if spent || e.decided(looks, settled) {
			return nil
		}
	}
}

// decided reports that more looks would not change the ranking. Only a settled look's interval is trusted to be narrow.
func (e effort) decided(looks int, settled bool) bool {
	served, ends := servedBy(e.Record())
	if served == 0 {
		return looks > 1
	}
	return e.beaten(ends[1]*(1+leastNoise)) || settled && !e.confirms && ends[1]-ends[0] <= 2*wantedError*served
}

// servedBy is the throughput within the limits and its 95% interval, or zeros.
func servedBy(record *results.Record) (served float64, ends [2]float64) {
	answer := record.SLO
	if answer.Throughput != nil {
		return *answer.Throughput, *cmp.Or(answer.Interval, &[2]float64{*answer.Throughput, *answer.Throughput})
	}
	if answer.AtLeast == nil {
		return 0, ends
	}
	served = *answer.AtLeast
	margin := max(2*atAnswer(record).StdErr[results.Throughput], results.LeastDoubt*served)
	return served, [2]float64{max(served-margin, 0), served + margin}
}

// atAnswer is the valid point nearest to the answer, which the record must have.
func atAnswer(record *results.Record) results.Point {
	distance := func(p results.Point) float64 {
		if least := record.SLO.AtLeast; least != nil {
			return max(p.Served() / *least, *least/p.Served())
		}
		return max(p.Load()/record.SLO.Load(), record.SLO.Load()/p.Load())
	}
	valid := slices.DeleteFunc(slices.Clone(record.Points()), func(p results.Point) bool { return !p.Valid || p.Throughput == nil || p.LatencyMean == nil })
	return slices.MinFunc(valid, func(a, b results.Point) int { return cmp.Compare(distance(a), distance(b)) })
}
