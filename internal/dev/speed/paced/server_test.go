package paced

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
)

const ms = time.Millisecond

func TestStreamsThatStartTogetherAreSpreadOverTheGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		start, log := time.Now(), new(log)
		w := newWheel(Pace{FirstToken: 20 * ms, Gap: 4 * ms}, log)
		var streams sync.WaitGroup
		for range 4 {
			streams.Go(func() {
				var out bytes.Buffer
				err := w.play(&out, shape{input: 1, output: 3}.writes(), start)
				if n := strings.Count(out.String(), `"text":" word"`); err != nil || n != 3 {
					t.Errorf("%d tokens, error %v", n, err)
				}
			})
		}
		go w.turn(ctx)
		streams.Wait()
		cancel()
		time.Sleep(tick)

		// The first tokens leave at 20, 21, 22 and 23 ms.
		got := log.summarize(Selection{Tokens: 3, From: start, To: start.Add(1)})
		if got.Requests != 4 || got.MeanTTFT != 21500*time.Microsecond || got.GapP99 != 4*ms {
			t.Errorf("summary = %+v", got)
		}
		if got := log.progress(); got.Tokens != 12 || got.PeakInFlight != 4 || got.InFlight != 0 || !got.FirstRequest.Equal(start) {
			t.Errorf("progress = %+v", got)
		}
		for _, other := range []Selection{{Tokens: 2, To: time.Now()}, {Tokens: 3, To: start}, {Tokens: 3, From: start.Add(1), To: time.Now()}} {
			if got := log.summarize(other); got != (Summary{}) {
				t.Errorf("%+v selects %+v", other, got)
			}
		}
	})
}

func TestIdleTimeIsFromAReplysLastTokenToTheNextRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		log := new(log)
		w := newWheel(Pace{FirstToken: 5 * ms, Gap: 2 * ms}, log)
		go w.turn(ctx)
		for _, idle := range []time.Duration{0, 9 * ms, 300 * time.Microsecond, 700 * time.Microsecond} {
			time.Sleep(idle)
			if err := w.play(io.Discard, shape{output: 3}.writes(), time.Now()); err != nil {
				t.Error(err)
			}
		}
		cancel()
		time.Sleep(tick)
		if got := log.summarize(Selection{Tokens: 3, To: time.Now()}); got.MedianIdle != 700*time.Microsecond {
			t.Errorf("summary = %+v", got)
		}
	})
}

func TestAChatOverTLSHasRunningUsage(t *testing.T) {
	config, authority, err := NewTLS()
	if err != nil {
		t.Fatal(err)
	}
	listener, err := Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = Serve(t.Context(), listener, Pace{}, config) }()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer client.CloseIdleConnections()
	response, err := client.Post("https://"+listener.Addr().String()+ChatPath, "application/json",
		strings.NewReader(`{"messages":[{"role":"user","content":"one two"}],"max_completion_tokens":2}`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	events, whole := strings.CutSuffix(string(body), "\n\ndata: [DONE]\n\n")
	if err != nil || !whole {
		t.Fatalf("read %q, error %v", body, err)
	}
	var totals []int
	for line := range strings.SplitSeq(events, "\n\n") {
		var event struct{ Usage map[string]int }
		if err := json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &event); err != nil {
			t.Fatal(err)
		}
		totals = append(totals, event.Usage["total_tokens"])
	}
	// The role, two tokens, and the closing usage.
	if want := []int{2, 3, 4, 4}; !slices.Equal(totals, want) {
		t.Errorf("total tokens = %v, want %v", totals, want)
	}
}

func TestARealClientGetsWholeReplies(t *testing.T) {
	listener, err := Listen(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	// A late wheel catches up by five ticks, which with a gap of one tick would rightly read as held events.
	go func() { _ = Serve(t.Context(), listener, Pace{FirstToken: 5 * ms, Gap: 20 * ms}, nil) }()
	client, err := loadgen.NewClient(loadgen.Options{URL: "http://" + listener.Addr().String(), Stream: true, Forced: true})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	request := loadgen.Request{Prompt: "one two three", MaxTokens: 5}
	for range 2 {
		sample := client.Send(t.Context(), request).Sample
		if !sample.OK() || *sample.InputTokens != 3 || *sample.OutputTokens != 5 || len(sample.GapsMicros) != 4 || len(sample.TPOT) != 1 || *sample.TTFT < 0.004 {
			t.Errorf("sample = %+v", sample)
		}
	}
	if n, err := client.CountTokens(t.Context(), request); n != 3 || err != nil {
		t.Errorf("%d tokens, error %v", n, err)
	}
}
