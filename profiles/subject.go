// Package profiles asks questions with load: whether a server stays healthy, and
// how its latency and throughput change as the load rises.
package profiles

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Subject is the server under test, the requests it gets, and where their samples go.
type Subject struct {
	Sender loadgen.Sender
	Source loadgen.Source
	// Run, if set, stores every sample. Its record is left to the caller.
	Run *results.Run
	// Watch, if set, is called when a series starts and after each request, one call at a time.
	Watch func(Progress)
	// InFlight, if set, counts this process's requests that have not ended.
	InFlight *atomic.Int64
	// Clock is the one that the server runs on. Every duration of a profile and its results is on it too.
	Clock loadgen.Clock
	// Drive, if set, runs each of a sweep's loops in place of Loop.Run, as when several processes share the load.
	// A search calls it again as soon as the series has Reached a milestone, so calls may overlap.
	Drive func(context.Context, loadgen.Loop, loadgen.Series) (results.Window, error)
}

func (s Subject) drive(ctx context.Context, loop loadgen.Loop, series loadgen.Series) (results.Window, error) {
	if s.Drive == nil {
		return loop.Run(ctx, series)
	}
	return s.Drive(ctx, loop, series)
}

// Progress says how far a profile has come.
type Progress struct {
	// Label names the series, as in "batch size 4".
	Label string
	// Sample is the request that just ended; nil at the start of a series.
	Sample *results.Sample
	// Done and Failed count the series' measured requests. Total is zero when it runs for a time.
	Done, Failed, Total int
	// Remaining estimates the time until the profile ends, or for a search until the
	// series does. It is zero when unknown.
	Remaining time.Duration
}

// recording passes one series' samples to the run folder and the watcher.
type recording struct {
	subject  Subject
	name     string
	file     *runfile.SeriesWriter
	progress Progress
	// succeeded and busy count successes and their time, warm-up included.
	succeeded int
	busy      float64
	// remaining estimates the time left from the recording's state.
	remaining func(*recording) time.Duration
	// outdated is set once a later series has the watcher's attention.
	outdated bool
}

func (s Subject) record(name string, progress Progress, remaining func(*recording) time.Duration) (*recording, error) {
	r := &recording{subject: s, name: name, progress: progress, remaining: remaining}
	if s.Run != nil {
		var err error
		if r.file, err = runfile.NewSeries(s.Run, name); err != nil {
			return nil, err
		}
	}
	r.report(nil)
	return r, nil
}

func (r *recording) series(timeout time.Duration, keep func(*results.Sample) error) loadgen.Series {
	return loadgen.Series{
		Name: r.name, Sender: r.subject.Sender, Source: r.subject.Source, Timeout: timeout, Clock: r.subject.Clock, InFlight: r.subject.InFlight,
		Observe: func(sample *results.Sample) error {
			if err := keep(sample); err != nil {
				return err
			}
			r.count(sample)
			r.report(sample)
			if r.file == nil {
				return nil
			}
			return r.file.Write(sample)
		},
	}
}

func (r *recording) count(sample *results.Sample) {
	if sample.OK() {
		r.succeeded++
		r.busy += sample.Latency
	}
	if sample.Phase == results.Measured {
		r.progress.Done++
		if sample.Failed() {
			r.progress.Failed++
		}
	}
}

// meanLatency falls back on a guess until a request has succeeded.
func (r *recording) meanLatency(guess time.Duration) time.Duration {
	if r.succeeded == 0 {
		return guess
	}
	return seconds(r.busy / float64(r.succeeded))
}

func (r *recording) report(sample *results.Sample) {
	if r.subject.Watch != nil && !r.outdated {
		r.progress.Sample, r.progress.Remaining = sample, r.subject.Clock.Wall(r.remaining(r))
		r.subject.Watch(r.progress)
	}
}

func (r *recording) commit() error {
	if r.file == nil {
		return nil
	}
	return r.file.Commit()
}

func (r *recording) close() {
	if r.file != nil {
		r.file.Close()
	}
}

func seconds(value float64) time.Duration { return time.Duration(value * float64(time.Second)) }
