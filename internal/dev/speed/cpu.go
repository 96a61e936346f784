package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

var cpuLoad = load{Pace: paced.Pace{FirstToken: 20 * time.Millisecond, Gap: 20 * time.Millisecond}, streams: 512, input: 128, output: 128, requests: 4 * 512}

// unjudged is the limit of a rival that is only shown.
const unjudged = 0

func measureCPU(ctx context.Context, r *rig) error {
	return r.compareCPU(ctx, "cpu", cpuLoad, 5, map[string]float64{"wrk": 1.25, fastestPeer: 0.75})
}

func measureTLS(ctx context.Context, r *rig) error {
	l := cpuLoad
	l.tls = true
	return r.compareCPU(ctx, "tls", l, 3, map[string]float64{"wrk": unjudged})
}

func measureChat(ctx context.Context, r *rig) error {
	l := cpuLoad
	l.chat = true
	return r.compareCPU(ctx, "chat", l, 3, map[string]float64{"wrk": unjudged})
}

// rival is a client whose cost bench's is divided by, round by round.
type rival struct {
	contender
	limit  float64
	ratios []float64
	failed bool
}

// settled spares the later rounds of a rival that is only shown, or is further off than noise could make it.
func (v *rival) settled() bool {
	return v.failed || len(v.ratios) > 0 && (v.limit == unjudged || v.ratios[0] < v.limit/2)
}

// compareCPU holds bench below each rival's cost, times that rival's limit if it has one.
func (r *rig) compareCPU(ctx context.Context, part string, l load, rounds int, limits map[string]float64) error {
	r.printf("\nClient CPU a streamed token, %d streams of %s over %s", l.streams, l.route("completions", "chat with running usage"), l.transport())
	rivals, err := r.rivals(l, limits)
	if err != nil {
		return err
	}
	var drawn []float64
	for range rounds {
		ours, err := r.cost(ctx, r.ours, l)
		if err != nil {
			return err
		}
		drawn = append(drawn, ours.rate/ours.offered)
		for _, v := range slices.DeleteFunc(slices.Clone(rivals), (*rival).settled) {
			theirs, err := r.cost(ctx, v.contender, l)
			if err != nil {
				v.failed = true
				r.fail(part+": "+v.name, err)
				continue
			}
			v.ratios = append(v.ratios, ours.micros()/theirs.micros())
		}
	}
	// A client that falls behind reads several tokens at once, which is cheaper.
	r.judge(part+": bench drew", fmt.Sprintf("%.1f%% of the load", 100*median(drawn)), fmt.Sprintf("at least %g%%", 100*nearlyAll), median(drawn) >= nearlyAll)
	for _, v := range rivals {
		if v.failed {
			continue
		}
		name := part + ": bench / " + v.name
		ratio := median(v.ratios)
		value := fmt.Sprintf("%.2f (%.2f to %.2f)", ratio, slices.Min(v.ratios), slices.Max(v.ratios))
		if v.limit == unjudged {
			r.figure(name, value)
		} else {
			r.judge(name, value, fmt.Sprintf("below %g", v.limit), ratio < v.limit)
		}
	}
	return nil
}

func (r *rig) rivals(l load, limits map[string]float64) ([]*rival, error) {
	var rivals []*rival
	add := func(c contender, limit float64) {
		if given, ok := limits[c.name]; ok {
			limit = given
		}
		rivals = append(rivals, &rival{contender: c, limit: limit})
	}
	if onPath("wrk") {
		wrk, err := r.wrk(l)
		if err != nil {
			return nil, err
		}
		add(wrk, unjudged)
	} else {
		r.printf("  Skipped wrk: not on PATH.")
	}
	if r.before != nil {
		add(*r.before, 1.05) // the same build differs from itself by about as much
	}
	for _, p := range r.peers {
		add(p, 1)
	}
	return rivals, nil
}

func (r *rig) cost(ctx context.Context, c contender, l load) (f flow, err error) {
	err = r.trial(ctx, l, c.command, func(s *server, p *process) (err error) {
		f, err = watchFlow(s, p, l, 3*time.Second)
		return err
	})
	if err == nil {
		r.figure(c.name, fmt.Sprintf("%.2f µs at %.0f tokens/s", f.micros(), f.rate))
	}
	return f, err
}

func (r *rig) wrk(l load) (contender, error) {
	prompt := fmt.Sprintf(l.route(`"prompt":%q`, `"messages":[{"role":"user","content":%q}]`), "the"+strings.Repeat(" word", l.input-1))
	script := filepath.Join(r.scratch, "post.lua")
	err := os.WriteFile(script, fmt.Appendf(nil, `wrk.method = "POST"
wrk.body = '{"model":%q,"stream":true,"max_tokens":%d,%s}'
`, paced.Model, l.output, prompt), 0o644)
	command := func(url string, l load) []string {
		return append(words("wrk --threads 1 --connections %d --duration 60s --timeout 60s %s%s",
			l.streams, url, l.route(paced.TextPath, paced.ChatPath)), "--script", script)
	}
	return contender{name: "wrk", command: command}, err
}
