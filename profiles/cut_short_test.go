package profiles_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// tailed takes 10 s for every tenth request and 1 s for the others, so its mean latency is 1.9 s at any load.
type tailed struct{}

func (tailed) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	reply := loadgen.Reply{Sent: time.Now()}
	select {
	case <-time.After(time.Duration(request.MaxTokens) * time.Second):
	case <-ctx.Done():
		reply.Sample.Error = results.ClassCancelled
	}
	reply.Sample.Latency = time.Since(reply.Sent).Seconds()
	return reply
}

func stoppedAfter(t *testing.T, limit time.Duration) (context.Context, profiles.Subject) {
	run, err := runfile.Create(t.TempDir(), results.Record{ModelRepo: "m"})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	time.AfterFunc(limit, cancel)
	return ctx, profiles.Subject{Run: run, Sender: tailed{}, Source: func(_ string, number int) loadgen.Request {
		if number%10 == 9 {
			return loadgen.Request{MaxTokens: 10}
		}
		return loadgen.Request{MaxTokens: 1}
	}}
}

// Counting every finished request would give 1.7 s: the slow ones of the last 10 s are missing.
func TestAStoppedSweepKeepsItsWindowWithoutFavouringQuickRequests(t *testing.T) {
	var offsets []time.Duration
	for i := range 36000 {
		offsets = append(offsets, time.Duration(i)*100*time.Millisecond)
	}
	for name, sweep := range map[string]profiles.Sweep{
		"open loop":   {Rates: []float64{10}, Arrival: loadgen.Constant, Duration: time.Hour, WarmUp: 10 * time.Second},
		"closed loop": {BatchSizes: []int{19}, Duration: time.Hour, Expected: 2 * time.Second},
		"replay":      {Trace: offsets},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, subject := stoppedAfter(t, 50*time.Second+time.Millisecond)
			points, err := sweep.Run(ctx, subject)
			if !errors.Is(err, context.Canceled) || len(points) != 1 {
				t.Fatal(name, points, err)
			}
			point := points[0]
			if !point.CutShort || point.Valid || point.Requests < 200 || point.Failed != 0 {
				t.Errorf("%s: %+v", name, point)
			}
			near(t, name+": mean latency", point.LatencyMean, 1.9, 0.04)
			near(t, name+": throughput", point.Throughput, 10, 0.3)
			stored := 0
			for sample, err := range subject.Run.Samples(point.Windows[0].Series) {
				if err != nil {
					t.Fatal(err)
				}
				if sample.Phase == results.Measured {
					stored++
				}
			}
			if stored != point.Requests {
				t.Errorf("%s: %d measured samples are stored, and the point has %d", name, stored, point.Requests)
			}
		})
	}
}

func TestAStoppedRepeatStandsBesideItsFinishedPoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, subject := stoppedAfter(t, 160*time.Second)
		points, _ := profiles.Sweep{BatchSizes: []int{4}, Duration: 100 * time.Second, Repeats: 3}.Run(ctx, subject)
		point := points[0]
		if !point.Valid || point.CutShort || len(point.Windows) != 1 || !point.Unfinished.CutShort || point.Unfinished.Requests < 50 {
			t.Errorf("%+v", point)
		}
	})
}

func TestAStoppedSearchKeepsEveryVisit(t *testing.T) {
	for _, limit := range []time.Duration{7 * time.Second, 31 * time.Second, 55 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			ctx, subject := stoppedAfter(t, limit)
			points, err := profiles.Sweep{MaxBatchSize: 256, Criteria: results.Criteria{Limits: results.Limits{results.MeanLatency: 3.7}}}.Run(ctx, subject)
			if !errors.Is(err, context.Canceled) || len(points) == 0 {
				t.Fatal(limit, points, err)
			}
			for _, point := range points {
				if err := runfile.CheckSamples(subject.Run, &point); err != nil || point.Valid == point.CutShort || point.Failed > 0 {
					t.Errorf("after %v: %+v, %v", limit, point, err)
				}
			}
		})
	}
}

func TestAStoppedStressCheckKeepsItsRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, subject := stoppedAfter(t, 25500*time.Millisecond)
		attempts, err := profiles.Stress{Requests: 100, Attempts: 3}.Run(ctx, subject)
		if !errors.Is(err, context.Canceled) || len(attempts) != 1 || !attempts[0].CutShort || attempts[0].Passed || attempts[0].Requests != 16 || attempts[0].Failed != 0 {
			t.Errorf("%+v, %v", attempts, err)
		}
	})
}
