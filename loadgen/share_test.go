package loadgen_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// instantSender answers at once, with the request's MaxTokens as the status.
type instantSender struct{}

func (instantSender) Send(_ context.Context, request loadgen.Request) loadgen.Reply {
	return loadgen.Reply{Sent: time.Now(), Sample: results.Sample{Status: request.MaxTokens}}
}

func TestLateShareTakesItsArrivalsAndIsChargedTheDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got [][3]float64
		_, err := loadgen.Replay{Offsets: []time.Duration{0, time.Second, 2 * time.Second, 3 * time.Second, 4 * time.Second}}.Run(t.Context(), loadgen.Series{
			Sender: instantSender{}, Source: func(_ string, index int) loadgen.Request { return loadgen.Request{MaxTokens: index} },
			Share: &loadgen.Share{Index: 1, Count: 3, Origin: time.Now().Add(-1500 * time.Millisecond)},
			Observe: func(sample *results.Sample) error {
				got = append(got, [3]float64{float64(sample.Status), sample.Start, sample.Latency})
				return nil
			},
		})
		if want := [][3]float64{{1, 1, 0.5}, {4, 4, 0}}; err != nil || !slices.Equal(got, want) {
			t.Errorf("request, start and latency are %v, %v; want %v", got, err, want)
		}
	})
}

func TestShareOutsideItsCountIsRefused(t *testing.T) {
	for _, share := range []loadgen.Share{{Count: 1}, {Origin: time.Now()}, {Index: -1, Count: 2, Origin: time.Now()}} {
		for _, loop := range []loadgen.Loop{loadgen.ClosedLoop{Workers: 1, Requests: 1}, loadgen.OpenLoop{Rate: 1, Requests: 1}} {
			if _, err := loop.Run(t.Context(), loadgen.Series{Share: &share}); err == nil {
				t.Errorf("%T took %+v", loop, share)
			}
		}
	}
}
