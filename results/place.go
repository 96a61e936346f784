package results

import "strings"

// HasPhases is true from the start of a run with phases, before it has measured any.
func (r *Record) HasPhases() bool {
	return r.Overall != nil || len(r.Phases) > 0 || r.Load["sweep.phases"] != ""
}

// Place says where a figure was measured: "at batch size 4", "in phase 2 (20 requests/s)" or "over the whole run".
func (p *Point) Place() string {
	switch {
	case p.Phase > 0:
		return "in " + p.Label()
	case p.Load() == 0:
		return "over " + p.Label()
	}
	return "at " + p.Label()
}

// Judge gives the point of all phases a verdict, by the rule of a phase.
func (p *Point) Judge(limits Limits) {
	p.Breaches = nil
	p.judgeStretch(limits)
}

// opening is Place at the head of a sentence.
func (p *Point) opening() string {
	place := p.Place()
	return strings.ToUpper(place[:1]) + place[1:]
}
