package loadgen

import (
	"testing"
	"time"

	"github.com/servebench/servebench/results"
)

func TestAStallIsKeptApartFromTheMeanLag(t *testing.T) {
	w := wakes{due: time.Unix(0, 0)}
	for tick := range 100_000 {
		w.wake(w.due.Add(map[int]time.Duration{10: 2 * time.Second, 20: 30 * time.Millisecond, 30: 500 * time.Millisecond}[tick]))
	}
	var window results.Window
	if w.describe(&window, Clock{}); window.LongestStall != 2 || window.Stalled != 2.5 || window.WakeLag > 0.001 {
		t.Errorf("%+v", window)
	}
}
