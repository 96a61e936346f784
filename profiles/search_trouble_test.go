package profiles_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed/virtual"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// troubled changes the reply to a request by its number, which counts from 1.
type troubled struct {
	loadgen.Sender
	sent   atomic.Int64
	change func(ctx context.Context, number int64, reply *loadgen.Reply)
}

func (s *troubled) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	number := s.sent.Add(1)
	reply := s.Sender.Send(ctx, request)
	s.change(ctx, number, &reply)
	return reply
}

// recordOf searches the server whose latencies spread by 10%.
func recordOf(t *testing.T, sweep profiles.Sweep, prepare func(*profiles.Subject)) *results.Record {
	t.Helper()
	sweep.Criteria, sweep.Timeout, sweep.Expected, sweep.MaxBatchSize = criteria, 2*time.Minute, 1480*time.Millisecond, 256
	record := &results.Record{Setup: results.Setup{Search: true}, SLO: &results.SLO{Limit: 3.7}}
	synctest.Test(t, func(t *testing.T) {
		subject := virtual.Named("spread").Start(uint64(sweep.Seed))
		prepare(&subject)
		points, err := sweep.Run(t.Context(), subject)
		if record.Latencies = points; err != nil {
			t.Fatal(err)
		} else if sweep.Arrival != "" {
			record.Latencies, record.Rates = nil, points
		}
	})
	record.Derive()
	return record
}

func withTrouble(change func(context.Context, int64, *loadgen.Reply)) func(*profiles.Subject) {
	return func(subject *profiles.Subject) { subject.Sender = &troubled{Sender: subject.Sender, change: change} }
}

func TestAServerThatHangsForGoodFailsTheSearch(t *testing.T) {
	for _, sweep := range []profiles.Sweep{{}, {Requests: 60}, {MaxTime: 2 * time.Minute}, {Arrival: loadgen.Poisson}} {
		for _, after := range []int64{30, 70, 150, 200} {
			record := recordOf(t, sweep, withTrouble(func(ctx context.Context, number int64, reply *loadgen.Reply) {
				if number > after && reply.Sample.OK() {
					<-ctx.Done()
					reply.Sample = results.Sample{Latency: time.Since(reply.Sent).Seconds(), Error: results.ClassTimeout}
					if ctx.Err() == context.Canceled {
						reply.Sample.Error = results.ClassCancelled
					}
				}
			}))
			if record.Faulty() == nil {
				t.Errorf("%+v, after %d requests: %+v", sweep, after, record.SLO)
			}
		}
	}
}

func TestStrayTroubleLeavesTheAnswerAlone(t *testing.T) {
	for name, trouble := range map[string]func(*results.Sample){
		"a failure":      func(s *results.Sample) { s.Error, s.Status = results.ClassServer, 500 },
		"a late reading": func(s *results.Sample) { s.ReadLag, s.Connect = 3, s.Latency },
	} {
		for arrival, truth := range map[loadgen.Arrival]float64{"": 4.32, loadgen.Poisson: 4.05} {
			record := recordOf(t, profiles.Sweep{Arrival: arrival, Seed: 1}, withTrouble(func(_ context.Context, number int64, reply *loadgen.Reply) {
				if number == 20 || number == 60 {
					trouble(&reply.Sample)
				}
			}))
			if near(t, name, record.SLO.Throughput, truth, 0.2); record.Faulty() != nil || record.SLO.Binding != "" {
				t.Errorf("%s, %s: %q binds, and %+v is at fault", name, arrival, record.SLO.Binding, record.Faulty())
			}
		}
	}
}

func TestAClientThatStaysSlowEndsTheSearch(t *testing.T) {
	record := recordOf(t, profiles.Sweep{}, func(subject *profiles.Subject) {
		subject.Source = func(string, int) loadgen.Request {
			time.Sleep(time.Second)
			return loadgen.Request{}
		}
	})
	if point := record.Faulty(); point == nil || !point.ClientAtFault() || len(record.Latencies) > 2 {
		t.Errorf("%d points, and %+v is at fault", len(record.Latencies), point)
	}
}

func TestSearchOverUsersWhoThinkForLong(t *testing.T) {
	const turns, think = 5, 30 * time.Second
	var conversation func(left int) loadgen.Request
	conversation = func(left int) loadgen.Request {
		if left == 1 {
			return loadgen.Request{}
		}
		return loadgen.Request{Next: func(string) (loadgen.Request, time.Duration) {
			pause := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 1)).ExpFloat64()
			return conversation(left - 1), time.Duration(pause * float64(think))
		}}
	}
	for seed := range int64(3) {
		sweep := profiles.Sweep{Seed: seed, Turns: turns, ThinkTime: think, WarmUp: turns * (think + 1480*time.Millisecond)}
		answer := recordOf(t, sweep, func(subject *profiles.Subject) {
			subject.Source = func(string, int) loadgen.Request { return conversation(turns) }
		}).SLO
		// Many users who think are nearly Poisson's arrivals, which give 4.05; the same number always in flight give 4.32.
		if near(t, "throughput", answer.Throughput, 4.18, 0.5); answer.Interval[0] > 4.32 || answer.Interval[1] < 4.05 || answer.Steady != nil && !*answer.Steady {
			t.Errorf("%v, steady %v", *answer.Interval, answer.Steady)
		}
	}
}

// capped refuses requests past its slots at once. A request keeps its slot to its end, even if the client has left.
type capped struct {
	slots  int64
	held   atomic.Int64
	served sync.WaitGroup
}

func (c *capped) Send(ctx context.Context, _ loadgen.Request) loadgen.Reply {
	reply := loadgen.Reply{Sent: time.Now()}
	if c.held.Add(1) > c.slots {
		c.held.Add(-1)
		time.Sleep(200 * time.Microsecond)
		reply.Sample.Error, reply.Sample.Status = results.ClassRateLimited, 429
	} else {
		done := make(chan struct{})
		c.served.Go(func() {
			time.Sleep(50 * time.Millisecond)
			c.held.Add(-1)
			time.Sleep(5 * time.Millisecond)
			close(done)
		})
		select {
		case <-done:
		case <-ctx.Done():
			reply.Sample.Error = results.ClassCancelled
		}
	}
	reply.Sample.Latency = time.Since(reply.Sent).Seconds()
	return reply
}

func TestAVisitPastACapLeavesNoSlotTaken(t *testing.T) {
	for _, sweep := range []profiles.Sweep{{Requests: 24}, {Requests: 60}, {MaxTime: 5 * time.Second}} {
		for slots := int64(1); slots <= 6; slots++ {
			sweep.Criteria, sweep.Expected, sweep.MaxBatchSize = criteria, 55*time.Millisecond, 8
			record := &results.Record{Setup: results.Setup{Search: true}, SLO: &results.SLO{Limit: 3.7}}
			synctest.Test(t, func(t *testing.T) {
				server := &capped{slots: slots}
				defer server.served.Wait()
				var err error
				record.Latencies, err = sweep.Run(t.Context(), profiles.Subject{Sender: server, Source: func(string, int) loadgen.Request { return loadgen.Request{} }})
				if err != nil {
					t.Fatal(err)
				}
			})
			record.Derive()
			for _, p := range record.Latencies {
				if int64(p.BatchSize) <= slots && !p.Valid || !p.Valid && !record.Excused(&p) {
					t.Errorf("%d slots, %d requests: at %s, %s", slots, sweep.Requests, p.Label(), p.InvalidReason)
				}
			}
		}
	}
}
