package loadgen_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// plainServer answers at once, and behaves as its fields say.
type plainServer struct {
	// connectTime is how long a dial takes, and keepAlive how long a connection may stay quiet.
	connectTime, keepAlive time.Duration
	// closesAfter is how many replies a connection gives before it takes the next request unread, and closes.
	closesAfter int
	// drops are the requests, counted from 1, that it reads and does not answer.
	drops []int32
	read  atomic.Int32
}

func (s *plainServer) dial(context.Context, string, string) (net.Conn, error) {
	time.Sleep(s.connectTime)
	client, server := net.Pipe()
	go s.serve(server)
	return client, nil
}

func (s *plainServer) serve(conn net.Conn) {
	defer conn.Close()
	body := text(0, "a") + finish(0, "stop") + usage(1) + done
	for served, reader := 0, bufio.NewReader(conn); ; served++ {
		if s.keepAlive > 0 {
			_ = conn.SetReadDeadline(time.Now().Add(s.keepAlive))
		}
		request, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		if _, _ = io.Copy(io.Discard, request.Body); s.closesAfter > 0 && served == s.closesAfter || slices.Contains(s.drops, s.read.Add(1)) {
			return
		}
		time.Sleep(10 * ms)
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	}
}

// samples sends requests one after another on virtual time, with a pause after each.
func (s *plainServer) samples(t *testing.T, count int, pause time.Duration) (samples []results.Sample) {
	synctest.Test(t, func(t *testing.T) {
		client, err := loadgen.NewClient(loadgen.Options{URL: "http://server", Dial: s.dial})
		if err != nil {
			t.Fatal(err)
		}
		for range count {
			samples = append(samples, client.Send(t.Context(), loadgen.Request{}).Sample)
			time.Sleep(pause)
		}
		client.Close()
		time.Sleep(time.Minute)
	})
	return samples
}

func TestAConnectionThatClosesUnannouncedFailsNoRequest(t *testing.T) {
	server := plainServer{closesAfter: 1}
	for i, sample := range server.samples(t, 6, ms) {
		if !sample.OK() || sample.Marked(results.MarkReconnected) != (i == 1) {
			t.Errorf("request %d: %+v", i, sample)
		}
	}
	if server.read.Load() != 6 {
		t.Errorf("the server read %d requests", server.read.Load())
	}
}

func TestADroppedRequestIsAFailureAndIsNotSentAgain(t *testing.T) {
	server := plainServer{drops: []int32{3, 5}}
	for i, sample := range server.samples(t, 6, ms) {
		if (sample.Error == results.ClassReset) != (i == 2 || i == 4) {
			t.Errorf("request %d: %+v", i, sample)
		}
	}
	if server.read.Load() != 6 {
		t.Errorf("the server read %d requests", server.read.Load())
	}
}

func TestOnlyTheFirstRequestWaitsForASlowConnection(t *testing.T) {
	for _, keepAlive := range []time.Duration{0, 5 * time.Second} {
		server := plainServer{connectTime: 150 * ms, keepAlive: keepAlive}
		for i, sample := range server.samples(t, 5, 7*time.Second) {
			connect := map[int]float64{0: 0.15}[i]
			near(t, fmt.Sprint("connect of request ", i), &sample.Connect, connect, 1e-9)
			near(t, fmt.Sprint("TTFT of request ", i), sample.TTFT, connect+0.01, 1e-9)
		}
	}
}

// Each request that finds a freed connection ends long before its own dial does.
func TestASlowDialOutlivesTheRequestThatBeganIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, connectTime = 4, 300 * ms
		var server plainServer
		var dials atomic.Int32
		client, _ := loadgen.NewClient(loadgen.Options{URL: "http://server", Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if dials.Add(1) > 1 {
				select {
				case <-time.After(connectTime):
				case <-ctx.Done():
					return nil, ctx.Err()
				}
			}
			return server.dial(ctx, network, address)
		}})
		client.Send(t.Context(), loadgen.Request{})
		began := time.Now()
		var all sync.WaitGroup
		for range workers {
			all.Go(func() {
				var last results.Sample
				for time.Since(began) < 3*connectTime {
					ctx, cancel := context.WithCancel(t.Context())
					last = client.Send(ctx, loadgen.Request{}).Sample
					cancel()
				}
				near(t, "the last latency", &last.Latency, 0.01, 1e-9)
			})
		}
		all.Wait()
		client.Close()
		time.Sleep(time.Minute)
	})
}
