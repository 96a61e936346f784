package loadgen

import (
	"runtime"
	"time"
)

const wakeInterval = 50 * time.Millisecond

// watchWakeLag measures how late this process runs work that is due, which is the sign
// that it is short of CPU. stop returns the mean in seconds. A stall is charged to every
// tick that fell into it.
func watchWakeLag() (stop func() float64) {
	done, mean := make(chan struct{}), make(chan float64)
	go func() {
		var late time.Duration
		ticks := 0
		due := time.Now().Add(wakeInterval)
		timer := time.NewTimer(wakeInterval)
		defer timer.Stop()
		for {
			select {
			case <-timer.C:
				// A timer's goroutine jumps the queue; this puts it behind the others.
				runtime.Gosched()
				for now := time.Now(); !due.After(now); due = due.Add(wakeInterval) {
					late += now.Sub(due)
					ticks++
				}
				timer.Reset(time.Until(due))
			case <-done:
				mean <- late.Seconds() / float64(max(ticks, 1))
				return
			}
		}
	}()
	return func() float64 {
		close(done)
		return <-mean
	}
}
