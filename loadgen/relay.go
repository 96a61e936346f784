package loadgen

import "sync"

// Relay passes one load from loop to loop, so that no window is spent on filling or draining the server.
// A loop that starts while the last one's load is on takes it over. The last one then returns once its
// own requests have ended, which the new series also gets as results.Carried. Shares cannot be relayed.
type Relay struct {
	mu sync.Mutex
	// run is the *closedRun or *scheduleRun that has the load.
	run  any
	load *load
}

// Milestone is a moment at which another loop may take over.
type Milestone int

const (
	// Closed follows the start of the last measured request. A loop whose load is Alike may take over.
	Closed Milestone = iota + 1
	// Cooled follows the end of as many requests as were then in flight. The load may change.
	Cooled
)

// Alike reports two loads so near that a change from one to the other needs no cool-down, and an open loop no warm-up.
func Alike(load, other float64) bool { return max(load, other) <= 1.125*min(load, other) }

// Release says that no loop will take over, so that the load ends with its last measured request.
func (r *Relay) Release() {
	r.mu.Lock()
	l := r.load
	r.run, r.load = nil, nil
	r.mu.Unlock()
	l.change(func() { l.held = false })
}

// Drain sends nothing after the present window, and returns once no more than so many requests are in flight.
// None is called off, since a server may go on working for a client that has left.
func (r *Relay) Drain(to int) {
	r.mu.Lock()
	l := r.load
	r.mu.Unlock()
	if l == nil {
		return
	}
	drained := make(chan struct{})
	l.change(func() { l.drainTo, l.drained = to, sync.OnceFunc(func() { close(drained) }) })
	select {
	case <-drained:
	case <-l.ctx.Done():
	}
}

func (l *load) change(how func()) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	how()
	l.stopIfSettled()
}

func (r *Relay) hold(run any, l *load) {
	if !l.held {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.run, r.load = run, l
}

// holding returns the run of that kind that had the load last, or nil.
func holding[Run any](r *Relay) *Run {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	run, _ := r.run.(*Run)
	return run
}
