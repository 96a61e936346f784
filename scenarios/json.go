package scenarios

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// JSON is a value for the server, kept as JSON text or a bare word. A map would lose the order of
// a schema's properties, which is the order in which a model must write them.
type JSON string

// IsWord reports a value that is neither an object nor a list.
func (j JSON) IsWord() bool {
	return !strings.HasPrefix(string(j), "{") && !strings.HasPrefix(string(j), "[")
}

// compact gives equal values one spelling, and so one hash. Text that is not JSON stays, for its rule to refuse.
func (j JSON) compact() JSON {
	text := strings.TrimSpace(string(j))
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) != nil {
		return JSON(text)
	}
	return JSON(compact.String())
}

// jsonText writes a YAML value as JSON, in its own order.
func (d *decoder) jsonText(n *yaml.Node, path string) string {
	var parts []string
	switch n.Kind {
	case yaml.MappingNode:
		for name, value := range entries(n) {
			parts = append(parts, plainJSON(name.Value)+":"+d.jsonText(value, join(path, name.Value)))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case yaml.SequenceNode:
		for i, value := range n.Content {
			parts = append(parts, d.jsonText(value, item(path, i)))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	var value any
	d.freeForm(n, reflect.ValueOf(&value).Elem(), path)
	return plainJSON(value)
}

func plainJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // freeForm has reported a number that is not finite
	return strings.TrimSpace(text.String())
}
