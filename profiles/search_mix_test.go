package profiles_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// A mixedServer has slots, which requests wait for in order. A class's time in a slot is log-normal around its median.
const mixedSlots, mixedSigma = 8, 0.5

var mixedMedians = map[string]float64{"short": 0.2, "long": 1.5}

type mixedServer struct {
	mu     sync.Mutex
	random *rand.Rand
	free   [mixedSlots]float64
	born   time.Time
	// longFailsAfter is the wait beyond which a long request fails; zero for none.
	longFailsAfter float64
}

// serve gives the latency of a request that comes at a time, no earlier than the one before it.
func (s *mixedServer) serve(now float64, class string) (latency, wait float64) {
	slot := slices.Index(s.free[:], slices.Min(s.free[:]))
	wait = max(s.free[slot]-now, 0)
	s.free[slot] = now + wait + mixedMedians[class]*math.Exp(mixedSigma*s.random.NormFloat64())
	return s.free[slot] - now, wait
}

func (s *mixedServer) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	reply := loadgen.Reply{Sent: time.Now()}
	s.mu.Lock()
	latency, wait := s.serve(time.Since(s.born).Seconds(), request.Class)
	s.mu.Unlock()
	select {
	case <-time.After(time.Duration(latency * float64(time.Second))):
		if s.longFailsAfter > 0 && wait > s.longFailsAfter && request.Class == "long" {
			reply.Sample.Error = results.ClassRateLimited
		}
	case <-ctx.Done():
		reply.Sample.Error = results.ClassCancelled
	}
	reply.Sample.Latency = time.Since(reply.Sent).Seconds()
	return reply
}

type mixCase struct {
	name      string
	longShare float64
	// shortP95 and longMean are the limits, and longFailsAfter the server's.
	shortP95, longMean, longFailsAfter float64
	open                               bool
	binds                              string
}

func (c mixCase) classes() ([]results.Class, loadgen.Source) {
	classes := []results.Class{{Name: "short", Weight: 1 - c.longShare}, {Name: "long", Weight: c.longShare}}
	blank := func(string, int) loadgen.Request { return loadgen.Request{} }
	return classes, workload.Mix(0, classes, []loadgen.Source{blank, blank})
}

// at works out a long run at one load, without the load generator or the statistics under test.
func (c mixCase) at(load float64) (throughput, usage float64) {
	const requests = 100_000
	server := &mixedServer{random: rand.New(rand.NewPCG(1, 1))}
	_, source := c.classes()
	workers, now := make([]float64, max(int(load), 1)), 0.0
	var short []float64
	var long, longs, failed float64
	for i := range requests {
		worker := slices.Index(workers, slices.Min(workers))
		if now += server.random.ExpFloat64() / load; !c.open {
			now = workers[worker]
		}
		class := source("", i).Class
		latency, wait := server.serve(now, class)
		if workers[worker] = now + latency; class == "short" {
			short = append(short, latency)
			continue
		}
		long, longs = long+latency, longs+1
		if c.longFailsAfter > 0 && wait > c.longFailsAfter {
			failed++
		}
	}
	slices.Sort(short)
	return requests / now, max(short[len(short)*95/100]/c.shortP95, long/longs/c.longMean, failed/longs/0.01)
}

func (c mixCase) truth() (best float64) {
	for low, high, step := 0.0, 64.0, 0; c.open && step < 9; step++ {
		if served, usage := c.at((low + high) / 2); usage <= 1 {
			low, best = (low+high)/2, served
		} else {
			high = (low + high) / 2
		}
	}
	for size, before := 1.0, 0.0; !c.open; size++ {
		served, usage := c.at(size)
		if usage > 1 {
			return best + (served-best)*(1-before)/(usage-before)
		}
		best, before = served, usage
	}
	return best
}

func (c mixCase) search(t *testing.T, seed uint64) (answer results.SLO) {
	synctest.Test(t, func(t *testing.T) {
		classes, source := c.classes()
		limits := results.Limits{"short.latency_p95": c.shortP95, "long.latency_mean": c.longMean}
		sweep := profiles.Sweep{
			MaxBatchSize: 64, Timeout: 2 * time.Minute, Expected: 400 * time.Millisecond, Seed: int64(seed),
			Criteria: results.Criteria{Mix: classes, Limits: limits, MaxFailureRate: 0.01},
		}
		if c.open {
			sweep.Arrival = loadgen.Poisson
		}
		server := &mixedServer{random: rand.New(rand.NewPCG(seed, 2)), born: time.Now(), longFailsAfter: c.longFailsAfter}
		points, err := sweep.Run(t.Context(), profiles.Subject{Sender: server, Source: source})
		if err != nil {
			t.Fatal(err)
		}
		answer = limits.Answer(points)
	})
	return answer
}

func TestASearchFindsTheClassThatBinds(t *testing.T) {
	for _, c := range []mixCase{
		{name: "a tight tail", longShare: 0.2, shortP95: 0.8, longMean: 5, binds: "short"},
		{name: "a tight mean", longShare: 0.2, shortP95: 5, longMean: 2.4, binds: "long"},
		{name: "a rare class", longShare: 0.02, shortP95: 5, longMean: 2.4, binds: "long"},
		{name: "rates, a tight tail", longShare: 0.2, shortP95: 0.7, longMean: 5, open: true, binds: "short"},
		{name: "rates, a tight mean", longShare: 0.2, shortP95: 5, longMean: 2.1, open: true, binds: "long"},
		{name: "rates, one class fails", longShare: 0.2, shortP95: 5, longMean: 5, longFailsAfter: 0.5, open: true, binds: "long"},
	} {
		t.Run(c.name, func(t *testing.T) {
			truth, missed := c.truth(), 0
			for seed := range uint64(*trials) {
				answer := c.search(t, seed)
				if answer.Interval == nil {
					t.Errorf("seed %d has no answer: %s", seed, answer.Reason)
					continue
				}
				t.Logf("seed %d: %.2f in %.2f, truth %.2f, by %s of %q", seed, *answer.Throughput, *answer.Interval, truth, answer.Binding, answer.BindingClass)
				if answer.BindingClass != c.binds {
					t.Errorf("seed %d: want %s to bind", seed, c.binds)
				}
				if truth < answer.Interval[0] || truth > answer.Interval[1] {
					missed++
				}
			}
			// A 95% interval misses once in twenty times, so many trials may have a few misses; the usual two may have none.
			if allowed := (distuv.Binomial{N: float64(*trials), P: 0.05}); allowed.Survival(float64(missed-1)) < 0.1 {
				t.Errorf("%d of %d intervals miss %.2f", missed, *trials, truth)
			}
		})
	}
}
