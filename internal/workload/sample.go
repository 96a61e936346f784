package workload

import (
	"cmp"
	"math/rand/v2"
	"strings"

	"github.com/servebench/servebench/internal/workload/rows"
)

const (
	// SampleRows bounds the memory, and the counting before the first request.
	SampleRows = 1000
	// joinedBytesPerToken is more than prose has, so that truncation gives a joined prompt its exact length.
	joinedBytesPerToken = 8
)

// sample is a reservoir of a dataset's rows, in which a session is one row.
type sample struct {
	random     *rand.Rand
	most, seen int
	kept       []rows.Conversation
	// places finds the sessions among the kept rows.
	places map[int]int
}

func newSample(spec Spec) *sample {
	return &sample{random: stream(uint64(spec.Seed), "rows", 0), most: max(SampleRows, spec.MostRows), places: map[int]int{}}
}

func (s *sample) add(c rows.Conversation) {
	if c.Continues {
		if place, kept := s.places[c.Session]; kept {
			first, later := &s.kept[place], c.Later
			c.Later = nil
			first.Later = append(append(first.Later, c), later...)
		}
		return
	}
	place := s.seen
	if s.seen++; place < s.most {
		s.kept = append(s.kept, c)
	} else if place = s.random.IntN(s.seen); place >= s.most {
		return
	}
	delete(s.places, s.kept[place].Session)
	s.kept[place], s.places[c.Session] = c, place
}

func (s *sample) shuffled() []rows.Conversation {
	s.random.Shuffle(len(s.kept), func(i, j int) { s.kept[i], s.kept[j] = s.kept[j], s.kept[i] })
	return s.kept
}

// joiner joins neighbouring prompts until they have the least number of bytes.
type joiner struct {
	least int
	keep  func(rows.Conversation)
	// refused is the line of the first row that is more than a prompt.
	refused int

	text  strings.Builder
	line  int
	first string
}

func (j *joiner) add(c rows.Conversation) {
	if c.Shape != rows.Bare || c.Continues || len(c.Later)+len(c.Fields)+c.Output > 0 {
		j.refused = cmp.Or(j.refused, c.Line)
		return
	}
	if j.text.Len() == 0 {
		j.line = c.Line
	}
	if j.text.WriteString(c.Turns[0].Text + "\n"); j.text.Len() >= j.least {
		j.flush()
	}
}

func (j *joiner) flush() {
	j.first = cmp.Or(j.first, j.text.String())
	j.keep(rows.Conversation{Turns: []rows.Turn{{Text: strings.TrimSpace(j.text.String())}}, Line: j.line})
	j.text.Reset()
}

// finish fills the last prompt from the file's beginning.
func (j *joiner) finish() {
	if j.text.Len() == 0 {
		return
	}
	filler := cmp.Or(j.first, j.text.String())
	for j.text.Len() < j.least {
		j.text.WriteString(filler)
	}
	j.flush()
}
