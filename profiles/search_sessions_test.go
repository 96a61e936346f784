package profiles_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// oneAtATime serves requests in turn, each in a fifth of a second.
type oneAtATime chan struct{}

func (slot oneAtATime) Send(context.Context, loadgen.Request) loadgen.Reply {
	sent := time.Now()
	slot <- struct{}{}
	time.Sleep(200 * time.Millisecond)
	<-slot
	return loadgen.Reply{Sent: sent, Sample: results.Sample{Latency: time.Since(sent).Seconds()}}
}

// thinking is a session of pauses from 5 to 15 s, which is joined after its first request.
func thinking(seed uint64) *loadgen.Session {
	random := rand.New(rand.NewPCG(seed, 1))
	session := &loadgen.Session{
		Steps: make([]loadgen.Step, 20), From: 1, Warm: []int{0}, Lead: random.Float64(),
		Request: func(int) loadgen.Request { return loadgen.Request{} }, Then: func() *loadgen.Session { return thinking(random.Uint64()) },
	}
	for i := range session.Steps {
		if session.Steps[i].Pause = time.Duration((5 + 10*random.Float64()) * float64(time.Second)); i > 0 {
			session.Steps[i-1].Next = []int{i}
		}
	}
	return session
}

func TestSearchCountsTheSessionsWithinTheLimit(t *testing.T) {
	// At 5 requests a second, a latency of 3.7 s and a pause of 10 s make 68.5 sessions.
	sweep := profiles.Sweep{
		Sessions: true, ThinkTime: 10 * time.Second, MaxBatchSize: 1024, Criteria: criteria, Expected: 200 * time.Millisecond, WarmUp: 80 * time.Second,
	}
	synctest.Test(t, func(t *testing.T) {
		points, err := sweep.Run(t.Context(), profiles.Subject{
			Sender: make(oneAtATime, 1),
			Source: func(_ string, index int) loadgen.Request { return loadgen.Request{Session: thinking(uint64(index))} },
		})
		if err != nil {
			t.Fatal(err)
		}
		logPoints(t, points)
		answer := sweep.Criteria.Limits.Answer(points)
		near(t, "sessions", answer.BatchSize, 68.5, 0.04*68.5)
		near(t, "throughput", answer.Throughput, 5, 0.15)
	})
}
