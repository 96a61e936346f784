package profiles

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// search finds the most that is served within the limits. It keeps one load on, and steers it: up in
// short visits until a limit is passed, and then to either side of the answer in turn, so that the server's
// own changes enter the error. Each step follows from the points alone, so a search can be resumed.
type search struct {
	*meter
	limits results.Limits
	relay  *loadgen.Relay
	// started and spentBefore, by an earlier sitting, give the time used.
	started     time.Time
	spentBefore time.Duration
	// last is the latest visit, and longest the slowest reply of a load that the server held.
	last    *visit
	longest time.Duration
}

func newSearch(m *meter) *search {
	s := &search{meter: m, limits: m.sweep.Criteria.Limits, relay: new(loadgen.Relay), started: time.Now()}
	for _, point := range m.points() {
		for _, window := range point.Windows {
			s.spentBefore += seconds(window.Close)
		}
	}
	return s
}

// run returns the loads around the answer, for further repeats.
func (s *search) run(ctx context.Context) ([]float64, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for _, v := range s.running {
			<-v.done
		}
	}()
	// An overloaded server's last requests would otherwise wait behind ever more arrivals.
	defer time.AfterFunc(s.subject.Clock.Wall(s.timeLeft()-s.maxTime()/30), func() { s.relay.Drain(0) }).Stop()
	if err := s.steer(ctx); err != nil {
		return nil, err
	}
	if err := s.holdForTelemetry(ctx); err != nil {
		return nil, err
	}
	if again, wanted := s.recheck(); wanted {
		if err := s.measure(ctx, again); err != nil {
			return nil, err
		}
	}
	return s.survey().around(), nil
}

func (s *search) steer(ctx context.Context) error {
	for {
		if err := s.poolVisits(); err != nil {
			return err
		}
		next, more := s.plan(s.survey())
		if !more && len(s.running) == 0 {
			return nil
		}
		var err error
		if more {
			err = s.visit(ctx, next)
		} else {
			err = s.rest() // the slowest requests are yet to come, and may call for more
		}
		if err != nil {
			return err
		}
	}
}

// visit returns as soon as the next step can be chosen.
func (s *search) visit(ctx context.Context, next step) (err error) {
	if len(s.running) > 0 {
		if err := s.leaveFor(next.load); err != nil {
			return err
		}
	}
	if s.last, err = s.begin(ctx, next); err != nil {
		return err
	}
	if s.last.await(s.last.closed); s.levels[next.load] == nil {
		s.last.await(s.last.cooled)
		if _, found := s.sketch(s.last); !found {
			return s.rest()
		}
	}
	// A loop that has ended has ended the ones before it too.
	if s.last.reached(s.last.done) {
		return s.rest()
	}
	return nil
}

// leaveFor returns once the last visit no longer needs its load, and will not burden the next.
func (s *search) leaveFor(load float64) error {
	if s.sweep.Together && !s.sweep.openLoop() && load != s.last.load {
		return s.rest() // workers that join later would not be in step
	}
	// Sessions that join begin with the prefill of a whole history.
	alike := loadgen.Alike(load, s.last.load) && (!s.sweep.Sessions || load <= s.last.load)
	if !alike {
		s.last.await(s.last.cooled)
	}
	if !s.sweep.openLoop() {
		return nil
	}
	if sketch, found := s.sketch(s.last); !alike && load < s.last.load || found && sketch.Overloaded {
		usual := 0.0
		for _, p := range (survey{sweep: s.sweep, points: s.points()}).within() {
			usual = max(usual, *p.LatencyMean)
		}
		s.relay.Drain(int(load * min(usual, s.expected(load).Seconds())))
	}
	return nil
}

// rest ends the load, and pools every visit.
func (s *search) rest() error {
	s.relay.Release()
	for _, v := range s.running {
		<-v.done
	}
	return s.poolVisits()
}

func (s *search) poolVisits() error {
	before := s.running
	err := s.poolFinished()
	for _, v := range before[:len(before)-len(s.running)] {
		if level := s.levels[v.load]; level != nil && !level.point.Overloaded {
			for _, sample := range v.held {
				s.longest = max(s.longest, seconds(sample.Latency))
			}
		}
	}
	return err
}

// survey is what is known so far, with a sketch of each load whose first visit is not over.
func (s *search) survey() survey {
	points := s.points()
	var awaited []float64
	for _, v := range s.running {
		awaited = append(awaited, v.load)
		if !slices.ContainsFunc(points, func(p results.Point) bool { return p.Load() == v.load }) {
			if sketch, found := s.sketch(v); found {
				points = append(points, sketch)
			}
		}
	}
	slices.SortFunc(points, func(a, b results.Point) int { return cmp.Compare(a.Load(), b.Load()) })
	if !results.FailuresBind(points) {
		// A stray failure must not turn the search away from its load.
		for i, p := range points {
			points[i].Valid = p.Valid || p.Failed > 0 && !p.ClientAtFault()
		}
	}
	return survey{sweep: s.sweep, points: points, answer: s.limits.Answer(points), awaited: awaited}
}

// recheck measures the first load again, where a change of the server shows most clearly.
// After failures it also shows whether the server is still alive, which is worth any time.
func (s *search) recheck() (again step, wanted bool) {
	points := slices.DeleteFunc(s.points(), func(p results.Point) bool { return !p.Valid || p.Overloaded || len(p.Windows) == 0 })
	if len(points) == 0 {
		return step{}, false
	}
	first := slices.MinFunc(points, func(a, b results.Point) int { return a.Windows[0].Origin.Compare(b.Windows[0].Origin) })
	again, latest := step{load: first.Load(), size: s.firstSize(first.Load())}, results.Latest(s.points())
	if !latest.Valid && !latest.ClientAtFault() {
		return again, true
	}
	return again, s.last != nil && !s.sweep.sized() && first.Load() != latest.Load() &&
		s.takes(again.load, windowSize{requests: again.size.requests}, s.expected(again.load)) < s.timeLeft()
}
