package main

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/predict/cost"
	"github.com/servebench/servebench/internal/sim"
)

// page is a sweep on the Chaiverse submission pages: a 24B model in fp8, with 1,024 tokens in and 8 replies of 64.
type page struct {
	card              string
	batchSizes, means []float64
}

var pages = []page{
	{"a6000", []float64{1, 2, 3, 4, 5}, []float64{2.7057, 3.4640, 4.0932, 4.7241, 5.3376}},
	{"a100", []float64{1, 3, 5, 6, 8, 10}, []float64{1.9221, 2.8535, 3.7100, 4.1368, 5.0426, 5.9562}},
}

func (p page) misses(c *cost.Constants) (misses []cost.Miss) {
	// The pages' means are good to about a hundredth.
	const usual, limit = 10.0, 3.7
	card, _ := gpu.Lookup(p.card)
	config := sim.Config{Parameters: 24e9, Quantization: "fp8", Card: card, CardCount: 1}
	for i, mean := range p.means {
		simulated, err := sim.MeanLatency(config, c, cost.Load{Requests: p.batchSizes[i], Input: 1024, Output: 64, BestOf: 8}, time.Duration(mean*float64(time.Second)))
		if err != nil {
			panic(err) // the model fits both cards
		}
		// A page's throughput is read off where its rows cross the limit, which magnifies their error.
		weight := usual
		if math.Abs(mean-limit) < 0.5 {
			weight *= 1.5
		}
		misses = append(misses, cost.Miss{Log: math.Log(simulated / mean), Weight: weight})
	}
	return misses
}

// fitPages moves the shared constants to the platform's own engine, on each of its cards. The shares of the peaks are held closest.
func fitPages(shared cost.Constants, out io.Writer) map[string]*cost.Constants {
	free := cost.Constants{Reading: 0.05, CacheReading: 0.1, Computing: 0.1, Widening: 0.5, Layer: 0.5, Scheduling: 1, Sequence: 1}
	byCard := map[string]*cost.Constants{}
	for _, p := range pages {
		byCard[p.card] = shared.Refit(free, p.misses)
		for _, value := range byCard[p.card].Values() {
			round(value)
		}
		worst := 0.0
		for _, miss := range p.misses(byCard[p.card]) {
			worst = max(worst, math.Abs(math.Expm1(miss.Log)))
		}
		fmt.Fprintf(out, "the simulator is within %.1f%% of the %s's page\n", 100*worst, p.card)
	}
	return byCard
}
