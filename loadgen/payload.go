package loadgen

import (
	"bytes"
	"errors"

	"github.com/buger/jsonparser"
)

// payload is what matters in one event or whole reply. Its byte slices are still
// JSON-escaped, and point into the input unless a choice had its output in several pieces.
// Decoding only these fields, in place, is most of what keeps the client cheap.
type payload struct {
	// decoder is the API's own, if it has one.
	decoder func(*payload, []byte) error
	choices []choiceDelta
	usage   usage
	failed  bool
	// done is set by the event that closes a stream.
	done bool
	// results counts the vectors or scores.
	results int
	// sequence numbers the event, and padding hides its length. Only the frame needs them.
	sequence int
	padding  []byte
	// fromLlamaCpp is set by the timings object, which only that server adds.
	fromLlamaCpp bool
	// digits holds the text of each number that changes from one token to the next.
	digits [runningNumbers][]byte
	// joined is the storage of output that came in several pieces.
	joined []byte
}

// The numbers that change from one token to the next.
const (
	indexNumber = iota
	outputNumber
	reasoningNumber
	totalNumber
	sequenceNumber
	runningNumbers
)

// running is where such a number is kept. The index is that of the first choice.
func (p *payload) running(number int) *int {
	switch number {
	case outputNumber:
		return &p.usage.output
	case reasoningNumber:
		return &p.usage.reasoning
	case totalNumber:
		return &p.usage.total
	case sequenceNumber:
		return &p.sequence
	}
	return &p.choices[0].index
}

var errNotObject = errors.New("not a JSON object")

func (p *payload) decode(data []byte) error {
	*p = payload{decoder: p.decoder, choices: p.choices[:0], usage: noUsage, joined: p.joined[:0]}
	if len(data) < 2 || data[0] != '{' || data[len(data)-1] != '}' {
		return errNotObject
	}
	if p.decoder != nil {
		return p.decoder(p, data)
	}
	return jsonparser.ObjectEach(data, func(key, value []byte, kind jsonparser.ValueType, _ int) error {
		switch string(key) {
		case "choices":
			if kind == jsonparser.Array {
				return p.decodeChoices(value)
			}
		case "predictions":
			return p.decodePredictions(data)
		case "usage":
			if kind == jsonparser.Object {
				return p.decodeUsage(value)
			}
		case "timings":
			p.fromLlamaCpp = true
		default:
			p.noteError(key, value, kind)
		}
		return nil
	})
}

// noteError takes a top-level field, and knows those that mark an error on any API.
func (p *payload) noteError(key, value []byte, kind jsonparser.ValueType) {
	p.failed = p.failed || string(key) == "error" && isSet(value, kind) || string(key) == "object" && string(value) == "error"
}

func (p *payload) setRunning(number int, digits []byte) {
	if n := count(digits); n >= 0 {
		*p.running(number), p.digits[number] = n, digits
	}
}

func (p *payload) decodeUsage(object []byte) error {
	return jsonparser.ObjectEach(object, func(key, value []byte, kind jsonparser.ValueType, _ int) error {
		if kind != jsonparser.Number && kind != jsonparser.Object {
			return nil
		}
		switch string(key) {
		case "prompt_tokens":
			p.usage.input = count(value)
		case "prompt_tokens_details":
			p.usage.cached = count(member(value, "cached_tokens"))
		case "completion_tokens":
			p.setRunning(outputNumber, value)
		case "completion_tokens_details":
			p.setRunning(reasoningNumber, member(value, "reasoning_tokens"))
		case "reasoning_tokens":
			p.setRunning(reasoningNumber, value)
		case "total_tokens":
			p.setRunning(totalNumber, value)
		}
		return nil
	})
}

func (p *payload) decodeChoices(array []byte) error {
	var failure error
	_, err := jsonparser.ArrayEach(array, func(value []byte, kind jsonparser.ValueType, _ int, _ error) {
		if failure != nil {
			return
		}
		if kind != jsonparser.Object || len(p.choices) == maxChoicesInEvent {
			failure = errNotObject
			return
		}
		p.choices = append(p.choices, choiceDelta{index: len(p.choices)})
		failure = p.decodeChoice(&p.choices[len(p.choices)-1], value, false)
	})
	return errors.Join(failure, err)
}

// decodePredictions reads KServe's reply, whose one prediction is a string or an object of the model's own.
func (p *payload) decodePredictions(object []byte) error {
	value, kind, _, err := jsonparser.Get(object, "predictions", "[0]")
	if err != nil || kind == jsonparser.Null {
		return nil //nolint:nilerr // no prediction is an empty reply
	}
	delta := choiceDelta{text: value, finish: finishedItself}
	p.choices = append(p.choices, delta)
	if kind == jsonparser.Object {
		p.choices[len(p.choices)-1].text = nil
		return p.decodeChoice(&p.choices[len(p.choices)-1], value, false)
	}
	return nil
}

// isSet is false for the ways in which servers write "nothing": null, false, "", [] and {}.
func isSet(value []byte, kind jsonparser.ValueType) bool {
	switch kind {
	case jsonparser.Null:
		return false
	case jsonparser.Boolean:
		return string(value) == "true"
	case jsonparser.Array, jsonparser.Object:
		return len(value) > 2 && len(bytes.TrimSpace(value[1:len(value)-1])) > 0
	default:
		return len(value) > 0
	}
}

// member is nil unless the object has a number under that key.
func member(object []byte, key string) []byte {
	if value, kind, _, _ := jsonparser.Get(object, key); kind == jsonparser.Number {
		return value
	}
	return nil
}

// field is the value at a path, or nil where that is missing or empty.
func field(object []byte, path ...string) []byte {
	if value, kind, _, err := jsonparser.Get(object, path...); err == nil && isSet(value, kind) {
		return value
	}
	return nil
}

func ifString(value []byte, kind jsonparser.ValueType) []byte {
	if kind != jsonparser.String {
		return nil
	}
	return value
}

// count is negative for anything but a count.
func count(number []byte) int {
	if len(number) == 0 {
		return -1
	}
	value, err := jsonparser.ParseFloat(number)
	if err != nil || !(value >= 0 && value < 1<<30) {
		return -1
	}
	return int(value)
}
