package loadgen

import (
	"bytes"
	"errors"

	"github.com/buger/jsonparser"
)

// payload is what matters in one event or whole reply. Its byte slices point into
// the input and are still JSON-escaped. Decoding only these fields, in place, is
// most of what keeps the client cheap.
type payload struct {
	choices []choiceDelta
	usage   usage
	failed  bool
	// fromLlamaCpp is set by the timings object, which only that server adds.
	fromLlamaCpp bool
}

type choiceDelta struct {
	index int
	// text is the visible output; aside is reasoning.
	text, aside []byte
	toolCall    bool
	finish      []byte
}

func (d *choiceDelta) hasOutput() bool { return len(d.text) > 0 || len(d.aside) > 0 || d.toolCall }

// usage holds a server's counts; one that it did not give is negative.
type usage struct{ input, cached, output int }

var noUsage = usage{-1, -1, -1}

var errNotObject = errors.New("not a JSON object")

func (p *payload) decode(data []byte) error {
	*p = payload{choices: p.choices[:0], usage: noUsage}
	if len(data) < 2 || data[0] != '{' || data[len(data)-1] != '}' {
		return errNotObject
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
				p.usage = usage{
					input:  count(value, "prompt_tokens"),
					cached: count(value, "prompt_tokens_details", "cached_tokens"),
					output: count(value, "completion_tokens"),
				}
			}
		case "error":
			p.failed = p.failed || isSet(value, kind)
		case "object":
			p.failed = p.failed || string(value) == "error"
		case "timings":
			p.fromLlamaCpp = true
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
		failure = p.decodeChoice(&p.choices[len(p.choices)-1], value)
	})
	return errors.Join(failure, err)
}

// decodePredictions reads KServe's reply, whose one prediction is a string or an object of the model's own.
func (p *payload) decodePredictions(object []byte) error {
	value, kind, _, err := jsonparser.Get(object, "predictions", "[0]")
	if err != nil || kind == jsonparser.Null {
		return nil //nolint:nilerr // no prediction is an empty reply
	}
	delta := choiceDelta{text: value, finish: []byte("stop")}
	p.choices = append(p.choices, delta)
	if kind == jsonparser.Object {
		p.choices[len(p.choices)-1].text = nil
		return p.decodeChoice(&p.choices[len(p.choices)-1], value)
	}
	return nil
}

// decodeChoice also reads the choice's delta or message, whose keys do not clash with its own.
func (p *payload) decodeChoice(delta *choiceDelta, object []byte) error {
	var visit func(key, value []byte, kind jsonparser.ValueType, _ int) error
	nested := false
	visit = func(key, value []byte, kind jsonparser.ValueType, _ int) error {
		if !isSet(value, kind) {
			return nil
		}
		switch string(key) {
		case "index":
			index, err := jsonparser.ParseInt(value)
			delta.index = int(index)
			return err
		case "text", "content":
			delta.text = value
		case "reasoning", "reasoning_content":
			delta.aside = value
		case "tool_calls", "function_call":
			delta.toolCall = true
		case "finish_reason":
			delta.finish = value
			p.failed = p.failed || string(value) == "error" || string(value) == "abort"
		case "error":
			p.failed = true
		case "delta", "message":
			if kind == jsonparser.Object && !nested {
				nested = true
				defer func() { nested = false }()
				return jsonparser.ObjectEach(value, visit)
			}
		}
		return nil
	}
	return jsonparser.ObjectEach(object, visit)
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

func count(object []byte, path ...string) int {
	value, err := jsonparser.GetFloat(object, path...)
	if err != nil || !(value >= 0 && value < 1<<30) {
		return -1
	}
	return int(value)
}
