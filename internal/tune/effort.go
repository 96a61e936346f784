package tune

// How long one start is measured: briefly, and then for longer while it may still win.

import (
	"cmp"
	"context"
	"slices"
	"time"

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
	// defaultRequests is the size of a listed point.
	defaultRequests = 200
)

// server is one that is up, as a pipeline's session is.
type server interface {
	Measure(context.Context, scenarios.Sweep) error
	Record() *results.Record
	IdleLatency() time.Duration
}

// measure adds looks until the job has its figure. beaten reports a throughput that could not win.
func measure(ctx context.Context, s server, sweep scenarios.Sweep, j job, beaten func(throughput float64) bool) error {
	sized := len(sweep.BatchSizes)+len(sweep.Rates)+sweep.Requests > 0 || sweep.Duration > 0
	enough := fullLooks
	if j.confirms && (!j.inFull || !sized) {
		enough = roundLooks
	}
	// Until the answer is known, a lone request's time stands in for one there.
	first, longest := max(briefRequests*s.IdleLatency(), shortestLook), cmp.Or(sweep.MaxTime, profiles.DefaultMaxTime)
	wanted := longest
	for looks, reached := 1, 0.0; ; looks *= 2 {
		look := sweep
		if sized {
			look.Repeats, look.Duration = looks, sweep.Duration/fullLooks
			if sweep.Duration == 0 {
				look.Requests = (cmp.Or(sweep.Requests, defaultRequests) + fullLooks - 1) / fullLooks
			}
		} else {
			look.Repeats, look.MaxTime = 1, min(time.Duration(looks)*first, wanted)
		}
		if err := s.Measure(ctx, look); err != nil {
			return err
		}
		record, before := s.Record(), reached
		for _, point := range record.Points() {
			reached = max(reached, point.Load())
		}
		// A search that ran out of time on its way up knows only a lower bound.
		climbing := !sized && record.SLO.AtLeast != nil && (looks == 1 || reached > before) && (sweep.OpenLoop() || reached < float64(sweep.MaxBatchSize))
		served, ends := servedBy(record)
		spent, settled := looks >= enough, true
		if wanted = longest; !sized && served > 0 && !climbing {
			brief := max(time.Duration(briefRequests**atAnswer(record).LatencyMean*float64(time.Second)), first)
			wanted = min(time.Duration(enough)*brief, longest)
			spent, settled = 5*look.MaxTime >= 4*wanted, look.MaxTime >= brief
		}
		switch {
		case !sized && look.MaxTime == longest:
			return nil
		case climbing:
		case spent, served == 0 && looks > 1:
			return nil
		case served == 0:
		case beaten(ends[1] * (1 + leastNoise)), settled && !j.confirms && ends[1]-ends[0] <= 2*wantedError*served:
			return nil
		}
	}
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
