package loadgen_test

import (
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAPromptIsNotKeptWhileItsReplyStreams(t *testing.T) {
	const promptBytes = 4 << 20
	for name, run := range map[string]func(*testing.T, loadgen.Series) (results.Window, error){
		"closed": func(t *testing.T, s loadgen.Series) (results.Window, error) {
			return loadgen.ClosedLoop{Workers: 1, Requests: 1}.Run(t.Context(), s)
		},
		"open": func(t *testing.T, s loadgen.Series) (results.Window, error) {
			return loadgen.OpenLoop{Rate: 1, Requests: 1, Arrival: loadgen.Constant}.Run(t.Context(), s)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			before, held, looks := liveHeap(), 0, 0
			look := func() { held, looks = max(held, liveHeap()-before), looks+1 }
			_, err := run(t, loadgen.Series{
				Sender:  newClient(t, script{ms, text(0, "a"), ms, look, finish(0, "stop"), usage(1), done}, loadgen.Options{}),
				Source:  func(string, int) loadgen.Request { return loadgen.Request{Prompt: strings.Repeat("a", promptBytes)} },
				Observe: func(*results.Sample) error { return nil },
			})
			if err != nil || looks == 0 || held > promptBytes/2 {
				t.Errorf("%s loop: %d bytes held in %d looks, error %v", name, held, looks, err)
			}
		})
	}
}
