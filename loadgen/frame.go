package loadgen

import "bytes"

const (
	// A stream whose events keep changing, as with log probabilities, is soon left to the decoder.
	maxFrameMisses = 8
	maxFrameBytes  = 1024
)

// frame is the last decoded event without its text. Most servers send the same bytes
// around every token, and comparing them costs far less than decoding them.
type frame struct {
	// around holds what came before the text, up to cut, and then what came after it.
	around []byte
	cut    int
	misses int
}

// decode gives what p.decode would. Between calls, p must stay as the last one left it.
func (f *frame) decode(p *payload, data []byte) error {
	if text := f.textOf(data); text != nil {
		p.choices[0].text, f.misses = text, 0
		return nil
	}
	f.around, f.cut = f.around[:0], 0
	err := p.decode(data)
	if f.misses++; err == nil && f.misses <= maxFrameMisses && len(data) <= maxFrameBytes {
		f.learn(p, data)
	}
	return err
}

// textOf is nil unless the event is the frame around a text that cannot end its string.
func (f *frame) textOf(data []byte) []byte {
	before, after := f.around[:f.cut], f.around[f.cut:]
	if f.cut == 0 || len(data) <= len(f.around) || !bytes.HasPrefix(data, before) || !bytes.HasSuffix(data, after) {
		return nil
	}
	text := data[len(before) : len(data)-len(after)]
	for _, c := range text {
		if c == '"' || c == '\\' {
			return nil
		}
	}
	return text
}

// learn keeps the frame of an event whose only slice into data is one string of text.
func (f *frame) learn(p *payload, data []byte) {
	if len(p.choices) != 1 || len(p.choices[0].text) == 0 || len(p.choices[0].aside) > 0 || len(p.choices[0].finish) > 0 {
		return
	}
	text := p.choices[0].text
	for start := 1; start+len(text) < len(data); start++ {
		if end := start + len(text); &data[start] == &text[0] && data[start-1] == '"' && data[end] == '"' {
			f.around, f.cut = append(append(f.around, data[:start]...), data[end:]...), start
			return
		}
	}
}
