package tune

import (
	"context"
	"flag"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed/virtual"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

var confirmations = flag.Int("confirmations", 1, "confirmations on each virtual server")

const clockSpeed = 100

// virtualServer is measured as a session measures a real one.
type virtualServer struct {
	subject profiles.Subject
	lone    time.Duration
	looks   int
}

func startVirtual(t *testing.T, server virtual.Server, seed uint64) *virtualServer {
	v := &virtualServer{subject: server.StartOn(loadgen.Clock{Speed: clockSpeed, Start: time.Now()}, seed), lone: time.Duration(server.IdleLatency * float64(time.Second))}
	var err error
	if v.subject.Run, err = runfile.Create(t.TempDir(), results.Record{ModelRepo: "m", SLO: &results.SLO{Limit: results.HeadlineLatency}}); err != nil {
		t.Fatal(err)
	}
	return v
}

func (v *virtualServer) IdleLatency() time.Duration { return v.lone }
func (v *virtualServer) Record() *results.Record    { return &v.subject.Run.Record }

func (v *virtualServer) Measure(ctx context.Context, s scenarios.Sweep) (err error) {
	record := v.Record()
	record.Latencies, err = profiles.Sweep{
		BatchSizes: s.BatchSizes, MaxBatchSize: s.MaxBatchSize, Requests: s.Requests, Repeats: s.Repeats, MaxTime: s.MaxTime, Timeout: s.Timeout,
		Expected: v.lone, Earlier: record.Points(), Criteria: results.Criteria{Limits: record.SLO.All(), MaxFailureRate: s.MaxFailureRate},
	}.Run(ctx, v.subject)
	v.looks++
	if record.Derive(); err == nil && record.Faulty() != nil {
		return failure.Model("%s", record.Faulty().InvalidReason)
	}
	return err
}

// faltering fails the requests of some numbers.
type faltering struct {
	loadgen.Sender
	sent    atomic.Int32
	failing []int32
}

func (f *faltering) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	reply := f.Sender.Send(ctx, request)
	if slices.Contains(f.failing, f.sent.Add(1)) {
		reply.Sample.Status, reply.Sample.Error = 500, results.ClassServer
	}
	return reply
}

func TestFailuresAreJudgedAsThoseOfTheWholePoint(t *testing.T) {
	// 1% of 200 requests may fail.
	for _, failing := range [][]int32{{20}, {20, 25}, {20, 25, 30}} {
		synctest.Test(t, func(t *testing.T) {
			v := startVirtual(t, virtual.Named("quiet"), 1)
			v.subject.Sender = &faltering{Sender: v.subject.Sender, failing: failing}
			sweep := scenarios.Sweep{BatchSizes: []int{2}, MaxFailureRate: 0.01, Timeout: time.Minute}
			if err := (effort{v, job{confirms: true}, never}).measure(t.Context(), sweep); (err == nil) != (len(failing) <= 2) {
				t.Errorf("%d failures: %v", len(failing), err)
			}
		})
	}
}

func never(float64) bool { return false }

func TestOnlyACandidateThatMayWinGetsMoreTime(t *testing.T) {
	for name, sweep := range map[string]scenarios.Sweep{"search": scenarios.Default().Sweep, "listed": {BatchSizes: []int{8, 40}, MaxFailureRate: 0.01}} {
		var looks []int
		for _, toBeat := range []float64{40, 4} { // the server serves 4.32 requests/s
			synctest.Test(t, func(t *testing.T) {
				v := startVirtual(t, virtual.Named("log-normal"), 1)
				if err := (effort{v, job{}, func(throughput float64) bool { return throughput < toBeat }}).measure(t.Context(), sweep); err != nil || v.Record().SLO.Throughput == nil {
					t.Fatal(name, err, v.Record().SLO)
				}
				looks = append(looks, v.looks)
			})
		}
		if looks[0] >= looks[1] || looks[1] < 3 {
			t.Errorf("%s: the loser had %d looks, and the contender %d", name, looks[0], looks[1])
		}
	}
}

// Here the rounds are real searches, of servers with tails and drift.
func TestConfirmationOnVirtualServers(t *testing.T) {
	var covered, total, claimed, unchanged int
	for _, name := range []string{"spread", "tail-5x10", "log-normal", "pauses", "queue-cap"} {
		server, confirmed, wrong := virtual.Named(name), 0, 0
		for _, factor := range []float64{1, 0.8} {
			truth := func(s virtual.Server) float64 {
				return virtual.Truth{Server: s, Limit: results.HeadlineLatency, Requests: 10_000}.OverBatchSizes()
			}
			sides, gain := []virtual.Server{server, server.Slower(factor)}, truth(server.Slower(factor))/truth(server)-1
			for n := range *confirmations {
				seed := uint64(100 * n)
				s, _ := scripted([]axis{ordered(2, 0)}, func(levels []int, j job) (trial results.Trial) {
					if seed++; !j.confirms {
						return rising(levels, j)
					}
					synctest.Test(t, func(t *testing.T) {
						v := startVirtual(t, sides[levels[0]], seed)
						if err := (effort{v, j, never}).measure(t.Context(), scenarios.Default().Sweep); err != nil {
							t.Fatal(err)
						}
						served, _ := servedBy(v.Record())
						if trial.Value = &served; served == 0 {
							trial.Lost = noLoad
						}
					})
					return trial
				})
				mustRun(t, s)
				if total++; s.GainInterval == nil || s.GainInterval[0] <= gain && gain <= s.GainInterval[1] {
					covered++
				} else {
					wrong++
				}
				if math.Abs(gain) < 1e-9 {
					unchanged++
				}
				if s.Improved && factor == 1 {
					claimed++
				} else if s.Improved {
					confirmed++
				}
			}
			t.Logf("%s: a gain of %.2f was confirmed in %d of %d; %d intervals missed so far", name, gain, confirmed, *confirmations, wrong)
		}
	}
	if t.Logf("covered: %d of %d; claimed without a change: %d of %d", covered, total, claimed, unchanged); !plausible(covered, total, 0.92) || !plausible(unchanged-claimed, unchanged, 0.95) {
		t.Error("a target is missed")
	}
}
