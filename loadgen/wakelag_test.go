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

func TestRarePausesCountAndAnIdleTimersGrainDoesNot(t *testing.T) {
	for pause, want := range map[time.Duration]float64{time.Millisecond: 0, 42 * time.Millisecond: 0.0004} {
		w := wakes{due: time.Unix(0, 0)}
		for tick := range 1000 {
			w.wake(w.due.Add(max(time.Millisecond, map[int]time.Duration{0: pause}[tick%100])))
		}
		var window results.Window
		if w.describe(&window, Clock{}); window.WakeLag != want {
			t.Errorf("with pauses of %v the lag is %v, want %v", pause, window.WakeLag, want)
		}
	}
}
