package cost

import (
	"testing"

	"github.com/servebench/servebench/gpu"
)

func TestMoreLoadNeverServesLessNorAnswersSooner(t *testing.T) {
	constants := Fitted().Constants
	card := gpu.Card{BandwidthGBPerSecond: 3350, BF16TFLOPS: 989}
	for _, parameters := range []int64{1e9, 32e9} {
		d := Deployment{Shape: gpu.TypicalModel(parameters).Shape("none"), Card: card, Cards: 1, KVBytes: 2}
		for _, lengths := range [][2]float64{{16, 4}, {1024, 64}, {8000, 1}, {30000, 200}} {
			l := Load{Input: lengths[0], Output: lengths[1], StepTokens: 8192}
			var before Times
			for l.Requests = 1; l.Requests <= 2048; l.Requests *= 2 {
				now := constants.Steady(&d, l)
				if now.Throughput < 0.999*before.Throughput || now.TTFT < before.TTFT {
					t.Errorf("%d parameters, %+v: %g requests/s and a TTFT of %g s, after %g and %g", parameters, l, now.Throughput, now.TTFT, before.Throughput, before.TTFT)
				}
				before = now
			}
			// A token never waits for more than one step, and a step has a budget of prompt tokens.
			longest := constants.Step(&d, Work{Decoding: 2048, Sampled: 2048, Context: l.Input + l.Output, Prefill: l.StepTokens, Depth: l.Input}).Seconds()
			if before.TPOT > longest {
				t.Errorf("%d parameters, %+v: a TPOT of %g s, and no step is longer than %g", parameters, l, before.TPOT, longest)
			}
		}
	}
}
