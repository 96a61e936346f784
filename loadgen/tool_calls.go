package loadgen

import (
	"encoding/json"
	"strconv"

	"github.com/buger/jsonparser"

	"github.com/servebench/servebench/results"
)

// callList joins the fragments of one choice's tool calls, which may come interleaved.
type callList struct {
	calls []*toolCall
	// latest has the last call that began at each of the stream's indexes.
	latest map[string]*toolCall
}

type toolCall struct {
	id, name string
	// arguments is JSON string content, since a fragment may end in the middle of a character.
	arguments []byte
}

// readCalls takes the calls in an event or a whole reply. The APIs' keys do not clash.
func readCalls(lists []callList, event []byte) {
	position := 0
	eachIn(event, func(choice []byte) {
		index, err := strconv.Atoi(textAt(choice, "index"))
		if err != nil {
			index = position
		}
		position++
		lists[min(max(index, 0), len(lists)-1)].readChoice(choice)
	}, "choices")
	list := &lists[0]
	for _, items := range []string{"output", "content"} {
		eachIn(event, func(item []byte) {
			if isCall(item) {
				list.begin("", "").add(item)
			}
		}, items)
	}
	index := textAt(event, "output_index") + textAt(event, "index")
	item, _, _, _ := jsonparser.Get(event, "item")
	block, _, _, _ := jsonparser.Get(event, "content_block")
	switch kind := textAt(event, "type"); {
	case kind == "response.output_item.added" && isCall(item):
		list.begin(index, "").add(item)
	case kind == "response.output_item.done" && isCall(item) && len(list.at(index).arguments) == 0:
		list.at(index).add(item)
	case kind == "response.function_call_arguments.delta", kind == "response.custom_tool_call_input.delta":
		list.at(index).addArguments(event, "delta")
	case kind == "content_block_start" && isCall(block):
		list.begin(index, "").add(block)
	case textAt(event, "delta", "type") == "input_json_delta":
		list.at(index).addArguments(event, "delta", "partial_json")
	}
}

func isCall(item []byte) bool {
	kind := textAt(item, "type")
	return kind == "function_call" || kind == "custom_tool_call" || kind == "tool_use"
}

func (l *callList) readChoice(choice []byte) {
	for _, part := range []string{"message", "delta"} {
		if function, kind, _, _ := jsonparser.Get(choice, part, "function_call"); kind == jsonparser.Object {
			l.at("").add(function)
		}
		eachIn(choice, func(fragment []byte) {
			function, _, _, _ := jsonparser.Get(fragment, "function")
			if function == nil {
				function, _, _, _ = jsonparser.Get(fragment, "custom")
			}
			index, id, named := textAt(fragment, "index"), textAt(fragment, "id"), textAt(function, "name") != ""
			// Some servers give every call the same index, or none.
			if call := l.latest[index]; call == nil || part == "message" || named && (id != "" && id != call.id || index+id == "") {
				l.begin(index, id)
			}
			l.at(index).add(function)
		}, part, "tool_calls")
	}
}

func (l *callList) begin(index, id string) *toolCall {
	if l.latest == nil {
		l.latest = map[string]*toolCall{}
	}
	call := &toolCall{id: id}
	l.calls, l.latest[index] = append(l.calls, call), call
	return call
}

func (l *callList) at(index string) *toolCall {
	if call := l.latest[index]; call != nil {
		return call
	}
	return l.begin(index, "")
}

func (l *callList) joined() (calls []results.ToolCall) {
	for _, call := range l.calls {
		calls = append(calls, results.ToolCall{Name: unescape([]byte(call.name)), Arguments: unescape(call.arguments)})
	}
	return calls
}

func (c *toolCall) add(function []byte) {
	// Some servers repeat the name in each fragment.
	if name := textAt(function, "name"); name != c.name {
		c.name += name
	}
	c.addArguments(function, "arguments")
	c.addArguments(function, "input")
}

// addArguments takes text, or an object that the server has parsed. An empty object only opens a stream of them.
func (c *toolCall) addArguments(object []byte, path ...string) {
	switch value, kind, _, _ := jsonparser.Get(object, path...); {
	case kind == jsonparser.String:
		c.arguments = append(c.arguments, value...)
	case isSet(value, kind):
		quoted, _ := json.Marshal(string(value)) // any text encodes
		c.arguments = append(c.arguments, quoted[1:len(quoted)-1]...)
	}
}

// textAt is a string, still escaped, or a number's digits; empty for anything else.
func textAt(object []byte, path ...string) string {
	if value, kind, _, _ := jsonparser.Get(object, path...); kind == jsonparser.String || kind == jsonparser.Number {
		return string(value)
	}
	return ""
}

func eachIn(object []byte, visit func(item []byte), path ...string) {
	if list, kind, _, _ := jsonparser.Get(object, path...); kind == jsonparser.Array {
		_, _ = jsonparser.ArrayEach(list, func(item []byte, _ jsonparser.ValueType, _ int, _ error) { visit(item) })
	}
}
