package results

import (
	"maps"
	"slices"
)

// Mark is something unusual about a successful reply.
type Mark string

// The marks that a Sample can have.
const (
	MarkEstimatedTPOT Mark = "estimated_tpot" // its chunks do not say exactly when each token was made
	MarkNoTPOT        Mark = "no_tpot"        // a choice had several tokens, and its chunks do not show their times
	MarkNoTTFT        Mark = "no_ttft"        // it had no chunk; only a Point counts this
	MarkHeld          Mark = "held"           // its events came in bursts, so it has neither TPOT nor gaps
	MarkNoOutput      Mark = "no_output"      // it had no text, reasoning or tool call
	MarkNoAnswer      Mark = "no_answer"      // it had no text for its conversation's next turn
	MarkTooLong       Mark = "too_long"       // it had clearly more tokens than its limit
	MarkPromptCut     Mark = "prompt_cut"     // the server counted clearly fewer tokens than the prompt had
	MarkReconnected   Mark = "reconnected"    // the server had closed the connection, so it went out on a new one
)

// Mark adds a mark, once.
func (s *Sample) Mark(mark Mark) {
	if !s.Marked(mark) {
		s.Marks = append(s.Marks, mark)
	}
}

// Marked reports whether the sample has that mark.
func (s *Sample) Marked(mark Mark) bool { return slices.Contains(s.Marks, mark) }

// hidesTPOT is false for a reply too short to have one. Imported samples have no marks.
func (s *Sample) hidesTPOT() bool {
	return s.Marked(MarkNoTPOT) || len(s.TPOT) == 0 && (s.TTFT == nil || s.OutputTokens == nil || *s.OutputTokens > 2)
}

// CutPrompts compares the tokens that prompts held at least with the server's count of them.
type CutPrompts struct {
	SentMean    float64 `json:"sent_mean"`
	CountedMean float64 `json:"counted_mean"`
}

// mostHidden is the share of replies that may hide a timing before the others no longer stand for all.
const mostHidden = 0.1

// markTally counts what was unusual about a point's measured successes.
type markTally struct {
	replies, withTPOT, withoutGaps int
	counts                         map[Mark]int
	forms                          formCounts
	sent, counted, connect         runningMean
}

// add counts a reply towards the hidden timings only if timed, which those of a mix's unstreamed classes are not.
func (m *markTally) add(sample *Sample, timed bool) {
	if m.counts == nil {
		m.counts = map[Mark]int{}
	}
	for _, mark := range sample.Marks {
		m.counts[mark]++
	}
	if sample.SentTokens > 0 {
		m.sent.add(float64(sample.SentTokens))
		m.counted.addCount(sample.InputTokens)
	}
	m.connect.add(sample.Connect)
	m.forms.add(sample.Form)
	if !timed {
		return
	}
	m.replies++
	if sample.hidesTPOT() && !sample.Marked(MarkNoTPOT) {
		m.counts[MarkNoTPOT]++
	} else if len(sample.TPOT) > 0 {
		m.withTPOT++
	}
	if sample.hidesTPOT() && len(sample.GapsMicros) == 0 {
		m.withoutGaps++
	}
	if sample.TTFT == nil {
		m.counts[MarkNoTTFT]++
	}
}

// hides reports a timing that too few replies showed.
func (m *markTally) hides(timing *Timing) bool {
	switch timing {
	case ttft:
		return float64(m.counts[MarkNoTTFT]) > mostHidden*float64(m.replies)
	case tpot:
		hidden := float64(m.counts[MarkNoTPOT])
		return hidden > mostHidden*(hidden+float64(m.withTPOT))
	case itl:
		return float64(m.withoutGaps) > mostHidden*float64(m.replies)
	}
	return false
}

// describe also takes away all that rests on a limited figure which is hidden.
func (m *markTally) describe(p *Point, limits Limits) {
	if p.ConnectMean = m.connect.orZero(); len(m.counts) > 0 {
		p.Marks = maps.Clone(m.counts)
	}
	m.forms.describe(p)
	if m.sent.count > 0 {
		p.CutPrompts = &CutPrompts{m.sent.orZero(), m.counted.orZero()}
	}
	p.TPOTEstimated = p.TPOTMean != nil && float64(m.counts[MarkEstimatedTPOT]) > mostHidden*float64(m.withTPOT)
	for figure := range limits {
		if m.replies > 0 && p.Figure(figure) == nil {
			p.Goodput, p.Attainment = nil, nil
			delete(p.StdErr, figure)
		}
	}
}
