package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
	"github.com/servebench/servebench/results"
)

// load is the work that every client is given.
type load struct {
	paced.Pace
	streams, input, output int
	// requests is how many a client is asked to measure.
	requests  int
	tls, chat bool
}

// lifetime is about how long one request takes.
func (l load) lifetime() time.Duration { return l.FirstToken + time.Duration(l.output)*l.Gap }

// offered is the tokens a second that a client draws if it never delays a request.
func (l load) offered() float64 { return float64(l.streams*l.output) / l.lifetime().Seconds() }

// route gives the first name for a load of completions, and the second for a chat.
func (l load) route(text, chat string) string {
	if l.chat {
		return chat
	}
	return text
}

func (l load) transport() string {
	if l.tls {
		return "TLS"
	}
	return "plain HTTP"
}

// client gives the command that puts a load on the server at that URL.
type client func(url string, l load) []string

// words formats a command line and cuts it at the spaces.
func words(format string, args ...any) []string { return strings.Fields(fmt.Sprintf(format, args...)) }

// sweep is bench with further flags.
func (r *rig) sweep(format string, args ...any) client {
	return func(url string, l load) []string {
		return append(r.sweepCommand(r.bench, url, l), words(format, args...)...)
	}
}

func (r *rig) sweepCommand(binary, url string, l load) []string {
	command := append([]string{binary}, words("sweep --json --url %s --api %s --input-tokens %d --output-tokens %d",
		url, l.route("completions", "chat"), l.input, l.output)...)
	if l.tls {
		command = append(command, "--ca-cert", r.authorityFile())
	}
	return command
}

// trial starts a server and a client, and ends both when observe returns.
func (r *rig) trial(ctx context.Context, l load, command client, observe func(*server, *process) error) error {
	s, err := r.startServer(ctx, l)
	if err != nil {
		return err
	}
	defer s.stop()
	p, err := r.start(ctx, r.clientCore, command(s.url, l)...)
	if err != nil {
		return err
	}
	defer p.stop()
	return observe(s, p)
}

// onlyPoint waits for a sweep of one load, and refuses one that had any failure.
func onlyPoint(p *process) (results.Point, error) {
	if err := p.wait(); err != nil {
		return results.Point{}, err
	}
	var record results.Record
	if err := json.Unmarshal(p.file(stdoutFile), &record); err != nil {
		return results.Point{}, err
	}
	points := slices.Concat(record.Latencies, record.Rates)
	if len(points) != 1 || !points[0].Valid || points[0].Failed > 0 || len(points[0].Windows) != 1 {
		return results.Point{}, errors.New("the sweep did not give one valid point without failures")
	}
	return points[0], nil
}

// measuredBy selects the requests that came while the point's window was open.
func measuredBy(point results.Point, l load) paced.Selection {
	window := point.Windows[0]
	at := func(seconds float64) time.Time {
		return window.Origin.Add(time.Duration(seconds * float64(time.Second)))
	}
	return paced.Selection{Tokens: l.output, From: at(window.Open), To: at(window.Close)}
}
