package measure

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func TestLiveStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(live)
		shows := func(want string) {
			t.Helper()
			synctest.Wait()
			if got, _ := l.status(); strings.Join(got, ", ") != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
		progress := profiles.Progress{Label: "batch size 3", Total: 200}
		end := func(at, latency float64, phase results.Phase, class results.ErrorClass) {
			progress.Sample = &results.Sample{Start: at - latency, Latency: latency, Phase: phase, Error: class}
			l.watch(progress)
		}
		shows("")
		l.watch(progress)
		l.inFlight.Store(3)
		shows("batch size 3, 0/200, 3 in flight")
		time.Sleep(time.Second)
		l.inFlight.Store(0)
		end(9, 9, results.WarmUp, "")
		shows("batch size 3, warming up, 0 in flight")

		// 100 successes in the 50 s since. Neither the warm-up nor the timeout is in the percentiles.
		progress.Done, progress.Failed = 101, 1
		for i := 1.0; i <= 100; i++ {
			end(9+i/2, i/50, results.Measured, "")
		}
		end(59, 20, results.Measured, results.ClassTimeout)
		shows("batch size 3, 101/200, 1 failed, 0 in flight, 2 req/s, p50 1s, p90 1.8s, p99 1.98s")
		time.Sleep(52 * time.Second)
		shows("batch size 3, 101/200, 1 failed, 0 in flight, 1 req/s, p50 1s, p90 1.8s, p99 1.98s")

		// A new series starts afresh, and a long one shows its latest replies.
		l.shared, l.simulated, progress = true, true, profiles.Progress{Label: "100 requests/s"}
		l.watch(progress)
		shows("100 requests/s, 0 done")
		for progress.Done < 5000 {
			if progress.Done++; progress.Done <= 3000 {
				end(float64(progress.Done), 1, results.Measured, "")
			} else {
				end(3000+float64(progress.Done)/100, 0.25, results.Measured, "")
			}
		}
		shows("100 requests/s, 5000 done, simulated 100 req/s, p50 250ms, p90 250ms, p99 250ms, 0 failed")
	})
}
