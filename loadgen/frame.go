package loadgen

import (
	"bytes"
	"slices"
)

const (
	// A stream whose events keep changing, as with log probabilities, is soon left to the decoder.
	maxFrameMisses = 8
	maxFrameBytes  = 1024
	maxCountDigits = 9
)

// frame is the last decoded event, with holes for its text and its running numbers. Most
// servers send the same bytes around every token, and comparing them costs far less than decoding them.
type frame struct {
	event  []byte
	holes  []hole
	misses int
}

// hole is a part of the event, and what it holds: a running number, or one of the texts.
type hole struct{ start, end, holds int }

const (
	textHole = runningNumbers + iota
	reasoningHole
	paddingHole
)

// decode gives what p.decode would. Between calls, p must stay as the last one left it.
func (f *frame) decode(p *payload, data []byte) error {
	if f.fill(p, data) {
		f.misses = 0
		return nil
	}
	f.holes = f.holes[:0]
	err := p.decode(data)
	// A run of tokens without text says nothing of how regular the stream is.
	if err != nil || len(p.choices) != 1 || !p.choices[0].hasOutput() {
		return err
	}
	if f.misses++; f.misses <= maxFrameMisses && len(data) <= maxFrameBytes {
		f.learn(p, data)
	}
	return nil
}

// fill reports whether the event fits the frame. If not, p must be decoded anew.
func (f *frame) fill(p *payload, data []byte) bool {
	if len(f.holes) == 0 {
		return false
	}
	from := 0
	for _, h := range f.holes {
		rest, fits := bytes.CutPrefix(data, f.event[from:h.start])
		if !fits {
			return false
		}
		var size int
		switch h.holds {
		case textHole:
			size = stringLength(rest)
			p.choices[0].text = rest[:size]
		case reasoningHole:
			size = stringLength(rest)
			p.choices[0].reasoning = rest[:size]
		case paddingHole:
			size = stringLength(rest)
			p.padding = rest[:size]
		default:
			*p.running(h.holds), size = leadingCount(rest)
			p.digits[h.holds] = rest[:size]
		}
		if size == 0 {
			return false
		}
		data, from = rest[size:], h.end
	}
	return bytes.Equal(data, f.event[from:])
}

// stringLength counts the bytes before a JSON string's closing quote; zero if it has none.
func stringLength(data []byte) int {
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			return i
		case '\\':
			i++
		}
	}
	return 0
}

func leadingCount(data []byte) (value, digits int) {
	for ; digits < min(len(data), maxCountDigits) && data[digits]-'0' <= 9; digits++ {
		value = value*10 + int(data[digits]-'0')
	}
	return value, digits
}

// learn keeps the frame of an event whose only output is whole strings of text or reasoning.
func (f *frame) learn(p *payload, data []byte) {
	delta := &p.choices[0]
	if delta.opaque || len(delta.call) > 0 || len(delta.finish) > 0 || len(p.joined) > 0 {
		return
	}
	parts := [paddingHole + 1][]byte{textHole: delta.text, reasoningHole: delta.reasoning, paddingHole: p.padding}
	copy(parts[:], p.digits[:])
	holes := f.holes
	for holds, part := range parts {
		if len(part) == 0 {
			continue
		}
		start := offsetIn(data, part)
		if _, digits := leadingCount(part); start < 0 || holds < runningNumbers && digits != len(part) {
			return
		}
		holes = append(holes, hole{start, start + len(part), holds})
	}
	slices.SortFunc(holes, func(a, b hole) int { return a.start - b.start })
	f.event, f.holes = append(f.event[:0], data...), holes
}

func offsetIn(data, part []byte) int {
	for start := range data {
		if &data[start] == &part[0] {
			return start
		}
	}
	return -1
}
