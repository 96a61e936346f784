package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/predict/cost"
)

// MeanLatency runs a closed loop on the bare scheduler, so that constants can be fitted to it. The workers
// start evenly over stagger, and their first round is left out. The result is in seconds.
func MeanLatency(config Config, constants *cost.Constants, load cost.Load, stagger time.Duration) (float64, error) {
	const rounds = 4
	prices, err := newCosts(config, constants)
	if err != nil {
		return 0, err
	}
	request := newJob(int(load.Input), slices.Repeat([]int{int(load.Output)}, int(load.BestOf)), 0, rand.New(rand.NewPCG(0, 0)))
	s := scheduler{costs: prices}
	var now, total time.Duration
	workers, started, finished := int(load.Requests), 0, 0
	for finished < workers*(1+rounds) {
		for ; started < workers; started++ {
			arrival := stagger * time.Duration(started) / time.Duration(workers)
			if arrival > now && !s.idle() {
				break
			}
			s.add(&task{job: request, arrival: arrival})
		}
		now = s.plan(now)
		s.commit(func(t *task) {
			if !t.done() {
				return
			}
			if finished++; finished > workers {
				total += now - t.arrival
			}
			s.add(&task{job: request, arrival: now + 1})
		})
	}
	return total.Seconds() / float64(finished-workers), nil
}
