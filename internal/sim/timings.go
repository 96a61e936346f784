package sim

import (
	"sync"
	"time"
)

// timings are the server's own sums of its requests' times, which vLLM keeps as histograms.
type timings struct {
	// speed turns real times into simulated ones.
	speed               float64
	mu                  sync.Mutex
	ttft, tpot, latency total
}

type total struct{ seconds, count float64 }

// timed wraps the sending of a streamed job's tokens. As in vLLM, each choice counts.
func (t *timings) timed(j job, arrived time.Time, send func(position int) error) func(int) error {
	var first time.Time
	firstPosition := 0
	return func(position int) error {
		if now := time.Now(); first.IsZero() {
			first, firstPosition = now, position
			t.add(&t.ttft, j, now.Sub(arrived))
		} else if position == j.longest {
			t.add(&t.tpot, j, now.Sub(first)/time.Duration(position-firstPosition))
		}
		return send(position)
	}
}

func (t *timings) add(to *total, j job, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	choices := float64(len(j.lengths))
	to.seconds, to.count = to.seconds+choices*took.Seconds()*t.speed, to.count+choices
}

// byMetric gives the totals under vLLM's names.
func (t *timings) byMetric() map[string]total {
	t.mu.Lock()
	defer t.mu.Unlock()
	return map[string]total{
		"time_to_first_token_seconds": t.ttft, "request_time_per_output_token_seconds": t.tpot, "e2e_request_latency_seconds": t.latency,
	}
}
