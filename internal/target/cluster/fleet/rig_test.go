package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/internal/target/cluster/fleet"
	"github.com/servebench/servebench/internal/weights/publish/s3"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

var criteria = results.Criteria{Limits: results.Limits{results.MeanLatency: 3.7}, MaxFailureRate: 0.01}

// link is one worker's way to a bucket in memory.
type link struct {
	objects *sync.Map

	mu    sync.Mutex
	down  bool
	delay time.Duration
	edit  func([]byte) []byte
}

func (l *link) set(down bool, delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down, l.delay = down, delay
}

func (l *link) travel(ctx context.Context) error {
	l.mu.Lock()
	down, delay := l.down, l.delay
	l.mu.Unlock()
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	if down {
		return errors.New("no route to the bucket")
	}
	return nil
}

func (l *link) Put(ctx context.Context, key string, content []byte) error {
	if err := l.travel(ctx); err != nil {
		return err
	}
	if l.edit != nil {
		content = l.edit(content)
	}
	l.objects.Store(key, content)
	return nil
}

func (l *link) Get(ctx context.Context, key string, _ int64) ([]byte, error) {
	if err := l.travel(ctx); err != nil {
		return nil, err
	}
	if content, found := l.objects.Load(key); found {
		return content.([]byte), nil
	}
	return nil, s3.ErrNotFound
}

func (l *link) Remove(ctx context.Context, key string) error {
	err := l.travel(ctx)
	if err == nil {
		l.objects.Delete(key)
	}
	return err
}

// rig is a simulated server and the workers that load it.
type rig struct {
	t       *testing.T
	dial    testbed.Dialer
	turns   int
	links   []*link
	stores  []fleet.Store
	ends    []chan error
	cancels []context.CancelFunc
	down    atomic.Bool

	mu sync.Mutex
	// takers lists the workers that took each prompt.
	takers map[string][]int
}

func pageServer() sim.Config {
	card, _ := gpu.Lookup("a100")
	return sim.Config{Parameters: 24e9, Quantization: "fp8", Card: card}
}

// fixedServer takes exactly one second for a request, at any load.
func fixedServer(faults ...sim.Fault) sim.Config {
	return sim.Config{TTFT: 370 * time.Millisecond, ITL: 10 * time.Millisecond, Faults: faults}
}

func newRig(t *testing.T, config sim.Config, workers int) *rig {
	server, err := sim.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	r := &rig{t: t, dial: testbed.Serve(t, server), takers: map[string][]int{}}
	objects := new(sync.Map)
	for worker := range workers {
		r.links = append(r.links, &link{objects: objects, delay: time.Duration(20+7*worker) * time.Millisecond})
		r.stores, r.ends, r.cancels = append(r.stores, r.links[worker]), append(r.ends, make(chan error, 1)), append(r.cancels, nil)
	}
	return r
}

func (r *rig) fleet(worker int) fleet.Fleet {
	return fleet.Fleet{Store: r.stores[worker], Prefix: "runs/m/fleet", Workers: len(r.stores)}
}

func (r *rig) subject(worker int) profiles.Subject {
	client, err := loadgen.NewClient(loadgen.Options{URL: "http://sim", Model: "simulated", Dial: r.dial, Choices: 8, Forced: true})
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(client.Close)
	return profiles.Subject{Sender: refusing{client, r}, Source: func(series string, index int) loadgen.Request {
		r.mu.Lock()
		defer r.mu.Unlock()
		name := fmt.Sprint(series, "/", index)
		r.takers[name] = append(r.takers[name], worker)
		return r.turn(1)
	}}
}

func (r *rig) turn(number int) loadgen.Request {
	request := loadgen.Request{Prompt: strings.Repeat("a ", 1023*number), MaxTokens: 64}
	if number < r.turns {
		request.Next = func(string) (loadgen.Request, time.Duration) { return r.turn(number + 1), 300 * time.Millisecond }
	}
	return request
}

// follow starts a follower, whose preparation ends with refusal.
func (r *rig) follow(worker int, refusal error) {
	ctx, cancel := context.WithCancel(context.Background())
	subject, ended := r.subject(worker), make(chan struct{})
	r.cancels[worker] = cancel
	go func() {
		defer close(ended)
		r.ends[worker] <- fleet.Follow(ctx, r.fleet(worker), worker, func(context.Context) (loadgen.Sender, loadgen.Source, error) {
			return subject.Sender, subject.Source, refusal
		})
	}()
	r.t.Cleanup(func() {
		cancel()
		<-ended
	})
}

func (r *rig) lead() (*fleet.Leader, profiles.Subject) {
	r.t.Helper()
	for worker := 1; worker < len(r.stores); worker++ {
		r.follow(worker, nil)
	}
	leader, err := fleet.Lead(r.t.Context(), r.fleet(0))
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(leader.Close)
	subject := r.subject(0)
	subject.Drive = leader.Drive
	return leader, subject
}

// sweep runs a whole fleet, which must end well and take no prompt twice.
func (r *rig) sweep(sweep profiles.Sweep) []results.Point {
	r.t.Helper()
	leader, subject := r.lead()
	sweep.Criteria, r.turns = criteria, sweep.Turns
	points, err := sweep.Run(r.t.Context(), subject)
	if err != nil {
		r.t.Fatal(err)
	}
	leader.Close()
	for _, end := range r.ends[1:] {
		if err := <-end; err != nil {
			r.t.Errorf("a dismissed follower ended with %v", err)
		}
	}
	for prompt, takers := range r.takers {
		if len(takers) > 1 {
			r.t.Errorf("workers %v all took prompt %s", takers, prompt)
		}
	}
	return points
}

func within(t *testing.T, what string, got *float64, want, share float64) {
	t.Helper()
	if got == nil {
		t.Fatalf("%s is null, want %v", what, want)
	}
	if t.Logf("%s: %+.2f%%", what, (*got/want-1)*100); !(math.Abs(*got/want-1) <= share) {
		t.Errorf("%s = %v, want %v within %v%%", what, *got, want, share*100)
	}
}

func mentions(t *testing.T, got any, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(got), word) {
			t.Errorf("%q lacks %q", fmt.Sprint(got), word)
		}
	}
}
