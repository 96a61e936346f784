package loadgen

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/servebench/servebench/results"
)

// schedule is an open loop's arrivals, as offsets from one start, and its window.
type schedule struct {
	arrivals    []iter.Seq[time.Duration]
	open, close time.Duration
}

type scheduleRun struct {
	*dispatcher
	schedule
	flights sync.WaitGroup

	mu     sync.Mutex
	streak failureStreak
	// owed counts the requests that are due before the close and have not ended.
	owed int
	// closed is set once every arrival before the close is under way.
	closed bool
	// peak is the most requests in flight before that.
	peak int
}

func (s schedule) run(ctx context.Context, series Series) (results.Window, error) {
	if err := series.Share.check(); err != nil {
		return results.Window{}, err
	}
	run := &scheduleRun{dispatcher: startDispatcher(ctx, series), schedule: s}
	stopWatch := run.watchWakeLag()
	run.dispatch()
	run.closeWindow()
	run.flights.Wait()
	window := results.Window{
		Series: series.Name, Origin: run.began(), OpenLoop: true,
		Open: s.open.Seconds(), Close: s.close.Seconds(),
	}
	stopWatch(&window)
	err := run.finish()
	if err == nil && run.alone() && run.streak.hopeless {
		window.Close = min(window.Close, max(run.elapsed(), s.open).Seconds())
		err = ErrAllFailed
	}
	return window, err
}

func (r *scheduleRun) dispatch() {
	number := -1
	for _, arrivals := range r.arrivals {
		for due := range arrivals {
			if number++; number%r.share.Count != r.share.Index {
				continue
			}
			if due >= r.close && !r.closeWindow() || !r.sleepUntil(due, nil) {
				return
			}
			r.owe(due)
			taken := number
			r.flights.Go(func() { r.converse(r.numbered(taken), due) })
		}
	}
}

// closeWindow reports whether the load should go on. Arrivals after the close keep the
// measured requests under load; on an overloaded server they stop before they pile up without end.
func (r *scheduleRun) closeWindow() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.alone() && r.owed == 0 {
		r.stop()
	}
	return r.streak.inFlight <= 2*r.peak+16
}

func (r *scheduleRun) owe(due time.Duration) {
	if due < r.close {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.owed++
	}
}

// converse sends a request that is due, and the turns that follow from it.
func (r *scheduleRun) converse(request Request, due time.Duration) {
	var think time.Duration
	for more := true; more && r.sleepUntil(due, nil); {
		index, phase := r.begin(due)
		whole := request
		request = request.withoutInput()
		reply := r.send(whole, index, phase)
		sample := &reply.Sample
		lag := max(sample.Start-due.Seconds(), 0)
		sample.Start, sample.SendLag, sample.Latency, sample.Think = due.Seconds(), lag, sample.Latency+lag, think.Seconds()
		if sample.TTFT != nil {
			*sample.TTFT += lag
		}
		ended := due
		if request, think, more = followUp(request, reply); more {
			due = r.elapsed() + think
			r.owe(due)
		}
		r.end(sample, ended)
		r.deliver(reply)
	}
}

func (r *scheduleRun) begin(due time.Duration) (index int, phase results.Phase) {
	r.mu.Lock()
	defer r.mu.Unlock()
	index = r.streak.begin()
	if due >= r.close {
		return index, results.CoolDown
	}
	if r.peak = max(r.peak, r.streak.inFlight); due < r.open {
		return index, results.WarmUp
	}
	return index, results.Measured
}

func (r *scheduleRun) end(sample *results.Sample, due time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if due < r.close {
		r.owed--
	}
	if r.streak.end(sample); r.alone() && (r.streak.hopeless || r.closed && r.owed == 0) {
		r.stop()
	}
}
