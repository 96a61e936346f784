package loadgen

import "github.com/buger/jsonparser"

// choiceDelta is what one event adds to one choice.
type choiceDelta struct {
	index int
	// text is the visible output, and call the names and arguments of tool calls.
	text, reasoning, call []byte
	// opaque is set by output that has no text to read, such as audio or encrypted reasoning.
	opaque  bool
	hasRole bool
	finish  []byte
}

func (d *choiceDelta) size() int { return len(d.text) + len(d.reasoning) + len(d.call) }

func (d *choiceDelta) hasOutput() bool { return d.size() > 0 || d.opaque }

// decodeChoice also reads the choice's delta or message, whose keys do not clash with its own.
func (p *payload) decodeChoice(delta *choiceDelta, object []byte, nested bool) error {
	return jsonparser.ObjectEach(object, func(key, value []byte, kind jsonparser.ValueType, _ int) error {
		if !isSet(value, kind) {
			return nil
		}
		switch string(key) {
		case "index":
			index, err := jsonparser.ParseInt(value)
			delta.index, p.digits[indexNumber] = int(index), value
			return err
		case "role":
			delta.hasRole = true
		case "text", "content", "refusal":
			delta.text = nil
			p.gather(delta, &delta.text, value, kind, 0)
		// Gateways repeat the same reasoning under several of these names.
		case "reasoning", "reasoning_content", "reasoning_details", "reasoning_text", "thinking", "thinking_blocks":
			if len(delta.reasoning) == 0 {
				p.gather(delta, &delta.reasoning, value, kind, 0)
			}
		case "tool_calls", "function_call":
			delta.opaque = true
			p.gather(delta, &delta.call, value, kind, 0)
		case "audio":
			delta.opaque = true
		case "finish_reason":
			delta.finish = value
			p.failed = p.failed || isAbort(value)
		case "error":
			p.failed = true
		case "delta", "message":
			if kind == jsonparser.Object && !nested {
				return p.decodeChoice(delta, value, true)
			}
		}
		return nil
	})
}

// gather adds the text of a string, a typed part or a list of parts to one kind of output.
func (p *payload) gather(delta *choiceDelta, into *[]byte, value []byte, kind jsonparser.ValueType, depth int) {
	const deepest = 5
	switch {
	case depth > deepest || !isSet(value, kind):
	case kind == jsonparser.String && len(*into) == 0:
		*into = value
	case kind == jsonparser.String:
		p.join(into, value)
	case kind == jsonparser.Array:
		_, _ = jsonparser.ArrayEach(value, func(part []byte, kind jsonparser.ValueType, _ int, _ error) {
			p.gather(delta, into, part, kind, depth+1)
		})
	case kind == jsonparser.Object:
		if name, _, _, _ := jsonparser.Get(value, "type"); string(name) == "thinking" || string(name) == "reasoning" {
			into = &delta.reasoning
		}
		_ = jsonparser.ObjectEach(value, func(key, field []byte, kind jsonparser.ValueType, _ int) error {
			switch string(key) {
			case "text", "content", "refusal", "summary", "function", "custom", "name", "arguments", "input":
				p.gather(delta, into, field, kind, depth+1)
			case "thinking", "reasoning":
				p.gather(delta, &delta.reasoning, field, kind, depth+1)
			case "data":
				delta.opaque = delta.opaque || isSet(field, kind)
			}
			return nil
		})
	}
}

// join copies what was gathered so far only if it does not already end the storage.
func (p *payload) join(into *[]byte, more []byte) {
	start := len(p.joined) - len(*into)
	if start < 0 || &p.joined[start] != &(*into)[0] {
		if len(p.joined) > maxEventBytes {
			return // parts that alternate would be copied over and over
		}
		start, p.joined = len(p.joined), append(p.joined, *into...)
	}
	p.joined = append(p.joined, more...)
	*into = p.joined[start:]
}

// The finish reasons that stand in for those of other APIs.
var finishedAtLimit, finishedItself = []byte("length"), []byte("stop")

func isAbort(reason []byte) bool { return string(reason) == "error" || string(reason) == "abort" }

// only is the event's one choice, on an API that has no others.
func (p *payload) only() *choiceDelta {
	if len(p.choices) == 0 {
		p.choices = append(p.choices, choiceDelta{})
	}
	return &p.choices[0]
}

// openCall takes the item or block that starts a tool call. As on chat, the tool's name is output.
func (p *payload) openCall(item []byte) {
	delta := p.only()
	delta.opaque, delta.call = true, field(item, "name")
}

// gatherItems reads the typed items or blocks of a whole reply.
func (p *payload) gatherItems(list []byte) {
	_, _ = jsonparser.ArrayEach(list, func(item []byte, kind jsonparser.ValueType, _ int, _ error) {
		delta := p.only()
		into := &delta.text
		if field(item, "name") != nil {
			delta.opaque, into = true, &delta.call
		}
		p.gather(delta, into, item, kind, 0)
	})
}
