package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/servebench/servebench/results"
)

// Parts are the plans whose requests are sent: those of a mix's classes, or else this one.
func (p Plan) Parts() []Plan {
	if len(p.Load.Classes) > 0 {
		return p.Load.Classes
	}
	return []Plan{p}
}

// CheckPortable refuses datasets that cannot be sent to another machine.
func (p Plan) CheckPortable() (err error) {
	for _, part := range p.Parts() {
		err = cmp.Or(err, part.Load.Workload.CheckPortable())
	}
	return cmp.Or(err, p.Score.Conversations.CheckPortable())
}

// loadClasses resolves each class as a plan of its own.
func (p *Plan) loadClasses() error {
	p.Load.Classes = nil
	p.Given.Variables = maps.Clone(p.Given.Variables)
	for i, alone := range p.Scenario.Classes() {
		given := p.Given
		// WithNewPrompts counts up in the low bits.
		given.Salt += uint64(i) << 40
		class, err := Resolve(alone, given)
		// A class's API is in the hash, so no server's answer may change it.
		p.Load.Classes = append(p.Load.Classes, class.WithAPI(class.API()))
		maps.Copy(p.Given.Variables, class.Given.Variables)
		if err != nil {
			return fmt.Errorf("the class %s: %w", p.Scenario.Workload.Mix[i].Name, err)
		}
	}
	p.Load.Workload = p.Load.Classes[0].Load.Workload
	return nil
}

// Mix describes the classes; it is empty without any.
func (p Plan) Mix() (classes []results.Class) {
	total := 0.0
	for _, class := range p.Scenario.Workload.Mix {
		total += class.Weight
	}
	for i, alone := range p.Load.Classes {
		var described results.Record
		alone.DescribeLoad(&described, alone.API())
		class, params := p.Scenario.Workload.Mix[i], alone.Scenario.GenerationParams
		classes = append(classes, results.Class{
			Name: class.Name, Weight: class.Weight / total, Model: class.Model,
			MaxInputTokens: params.MaxInputTokens, MaxOutputTokens: params.MaxOutputTokens, Workload: described.Workload,
		})
	}
	return classes
}

// source names the file of prompts, and digest its rows. For a mix, that is all that its classes send.
func (p Plan) source() (name, digest string) {
	if len(p.Load.Classes) == 0 {
		return p.Load.Workload.Name(), p.Load.Workload.Digest()
	}
	for i, class := range p.Mix() {
		alone := p.Load.Classes[i]
		digest += fmt.Sprintf("%s %.9g %q %s\n", class.Name, class.Weight, class.Model, alone.loadSpec(alone.API()).Hash(alone.Load.Workload.Digest()))
	}
	return "mix", digest
}

// describeMix lets the keys that describe all requests speak for the classes.
func (p Plan) describeMix(record *results.Record) {
	if record.Mix = p.Mix(); len(record.Mix) == 0 {
		return
	}
	w, params := &record.Workload, &record.GenerationParams
	w.Stream, w.Output, params.MaxInputTokens, params.MaxOutputTokens = false, "natural", 0, 0
	w.Inputs, w.SyntheticText = record.Mix[0].Workload.Inputs, false
	prefix := 0.0
	for _, class := range record.Mix {
		params.MaxInputTokens = max(params.MaxInputTokens, class.MaxInputTokens)
		if class.Generates() {
			params.MaxOutputTokens = max(params.MaxOutputTokens, class.MaxOutputTokens)
		}
		w.Stream, w.ReusePrompts = w.Stream || class.Workload.Stream, w.ReusePrompts || class.Workload.ReusePrompts
		w.Inputs = min(w.Inputs, class.Workload.Inputs)
		w.SyntheticText = w.SyntheticText || class.Workload.SyntheticText || class.Workload.Source == "synthetic"
		prefix += class.Weight * float64(class.Workload.SharedPrefix)
		if class.Workload.Output == "forced" {
			w.Output = "forced"
		}
	}
	w.SharedPrefix = int(math.Round(prefix))
}

// Conversations gives the turns of the longest kind of conversation, and the pause that makes the mean one of all requests.
func (p Plan) Conversations() (turns int, think time.Duration) {
	if len(p.Load.Classes) == 0 {
		return p.Load.Workload.Conversations()
	}
	var requests, pauses float64
	for i, class := range p.Load.Classes {
		own, pause := class.Conversations()
		weight := p.Scenario.Workload.Mix[i].Weight
		turns = max(turns, own)
		requests += weight * float64(max(own, 1))
		pauses += weight * float64(max(own-1, 0)) * float64(pause)
	}
	if turns < 2 {
		return turns, 0
	}
	return turns, time.Duration(pauses / requests * float64(turns) / float64(turns-1))
}

// Longest gives the tokens of the request that needs the most context.
func (p Plan) Longest() (input, output int) {
	for _, part := range p.Parts() {
		if in, out := part.Load.Workload.Longest(); in+out > input+output {
			input, output = in, out
		}
	}
	return input, output
}
