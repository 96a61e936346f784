package virtual

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// engine is a Server's state. It reads no clock and takes no lock.
type engine struct {
	Server
	random *rand.Rand
	// progress is the work that a request has had if it ran from the beginning until now.
	now, progress float64
	// running is in order of goal.
	running, waiting []*job
}

type job struct {
	arrived, began float64
	// goal is the engine's progress at which the job ends.
	goal float64
	done chan struct{}
}

func (s Server) engine(seed uint64) *engine {
	return &engine{Server: s, random: rand.New(rand.NewPCG(seed, 0x5eed))}
}

// admit returns nil for a request that is refused.
func (e *engine) admit() *job {
	if e.RefusePast > 0 && len(e.running)+len(e.waiting) >= e.RefusePast {
		return nil
	}
	j := &job{arrived: e.now}
	e.waiting = append(e.waiting, j)
	e.fill()
	return j
}

func (e *engine) fill() {
	for len(e.waiting) > 0 && (e.Slots == 0 || len(e.running) < e.Slots) {
		j, work := e.waiting[0], e.IdleLatency
		if e.Work != nil {
			work *= e.Work(e.random)
		}
		if e.FixedAtStart {
			work *= e.Slowdown(len(e.running) + 1)
		}
		j.began, j.goal = e.now, e.progress+work
		at, _ := slices.BinarySearchFunc(e.running, j.goal, func(other *job, goal float64) int { return cmp.Or(cmp.Compare(other.goal, goal), -1) })
		e.running, e.waiting = slices.Insert(e.running, at, j), e.waiting[1:]
	}
}

func (e *engine) drop(j *job) {
	is := func(other *job) bool { return other == j }
	e.running, e.waiting = slices.DeleteFunc(e.running, is), slices.DeleteFunc(e.waiting, is)
	e.fill()
}

// pace is the progress a second, which holds until the given moment.
func (e *engine) pace() (pace, until float64) {
	pace, until = 1, math.Inf(1)
	if e.Speed != nil {
		pace, until = e.Speed(math.Floor(e.now)), math.Floor(e.now)+1
	}
	if !e.FixedAtStart {
		pace /= e.Slowdown(max(len(e.running), 1))
	}
	return pace, until
}

// nextChange is when a job ends or the pace changes.
func (e *engine) nextChange() float64 {
	if len(e.running) == 0 {
		return math.Inf(1)
	}
	pace, until := e.pace()
	if pace == 0 {
		return until
	}
	return min(e.now+max(e.running[0].goal-e.progress, 0)/pace, until)
}

// advance runs until a moment, and stops early to return a job that ends.
func (e *engine) advance(to float64) *job {
	for {
		if len(e.running) > 0 && e.running[0].goal <= e.progress+1e-9 {
			ended := e.running[0]
			e.running = e.running[1:]
			e.fill()
			return ended
		}
		if e.now >= to {
			return nil
		}
		pace, _ := e.pace()
		next := min(e.nextChange(), to)
		e.now, e.progress = next, e.progress+pace*(next-e.now)
	}
}
