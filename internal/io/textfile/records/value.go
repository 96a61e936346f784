package records

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/buger/jsonparser"

	"github.com/servebench/servebench/internal/io/textfile"
)

// Value is a part of a row, which is parsed only as far as it is asked for. Its zero value is a missing one.
type Value struct {
	kind jsonparser.ValueType
	// data is the JSON, without a string's quotes, or a table's cell.
	data []byte
	cell bool
}

// Field is a key with its value.
type Field struct {
	Name string
	Value
}

// Key is the name in lower case, with letters and digits only.
func (f Field) Key() string { return strings.Map(foldName, f.Name) }

// Parse checks a row's JSON. NaN, which Python writes for a data frame's empty cell, reads as null.
func (in *Input) Parse(row Object) (Value, error) {
	text := json.RawMessage(row.Text)
	if !json.Valid(text) {
		if text = nil; textfile.UnmarshalPython(row.Text, &text) != nil {
			return Value{}, in.Decode(row, new(any))
		}
	}
	return valueOf(text), nil
}

func valueOf(valid []byte) Value {
	if valid[0] == '{' && valid[len(valid)-1] == '}' { // most rows, whose end need not be sought
		return Value{kind: jsonparser.Object, data: valid}
	}
	data, kind, _, _ := jsonparser.Get(valid)
	return Value{kind: kind, data: data}
}

// Cell is the value of a table's cell: text, or missing if that is blank.
func Cell(text string) Value {
	if text = strings.TrimSpace(text); text == "" {
		return Value{}
	}
	return Value{kind: jsonparser.String, data: []byte(text), cell: true}
}

// Missing is also true of null.
func (v Value) Missing() bool { return v.kind == jsonparser.NotExist || v.kind == jsonparser.Null }

// Empty is true of what is missing, and of "", [] and {}.
func (v Value) Empty() bool {
	if v.IsList() || v.IsObject() {
		return len(bytes.TrimSpace(v.data[1:len(v.data)-1])) == 0
	}
	return v.Missing() || len(v.data) == 0
}

// IsText reports a string or a cell.
func (v Value) IsText() bool { return v.kind == jsonparser.String }

// IsList reports an array.
func (v Value) IsList() bool { return v.kind == jsonparser.Array }

// IsObject reports an object.
func (v Value) IsObject() bool { return v.kind == jsonparser.Object }

// Kind is JSON's name for the value's type, such as "number".
func (v Value) Kind() string { return v.kind.String() }

// Text is a string's or a cell's text, and any other value's JSON.
func (v Value) Text() string {
	if v.Missing() {
		return ""
	} else if !v.IsText() || v.cell {
		return string(v.data)
	}
	text, err := jsonparser.ParseString(v.data)
	if err != nil { // half of a surrogate pair, as in text that was cut
		_ = json.Unmarshal(slices.Concat([]byte(`"`), v.data, []byte(`"`)), &text)
	}
	return text
}

// JSON is the value with its keys in their order, and spelled one way however it was saved.
func (v Value) JSON() json.RawMessage {
	var text bytes.Buffer
	v.write(&text)
	return text.Bytes()
}

func (v Value) write(out *bytes.Buffer) {
	switch {
	case v.Missing():
		out.WriteString("null")
	case v.IsText():
		writeText(out, v.Text())
	case v.IsList():
		out.WriteByte('[')
		for _, item := range v.Items() {
			item.write(out)
			out.WriteByte(',')
		}
		closeWith(out, ']')
	case v.IsObject():
		out.WriteByte('{')
		for _, field := range v.Fields() {
			writeText(out, field.Name)
			out.WriteByte(':')
			field.write(out)
			out.WriteByte(',')
		}
		closeWith(out, '}')
	default:
		out.Write(v.data)
	}
}

// writeText leaves < and & as they are, since JSON may become a prompt's text.
func writeText(out *bytes.Buffer, text string) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // text always encodes
	out.Truncate(out.Len() - len("\n"))
}

func closeWith(out *bytes.Buffer, bracket byte) {
	if bytes.HasSuffix(out.Bytes(), []byte(",")) {
		out.Truncate(out.Len() - 1)
	}
	out.WriteByte(bracket)
}

// Unwrapped reads text that holds JSON, which is how tables keep lists and numbers. Other values stay as they are.
func (v Value) Unwrapped() Value {
	if v.IsText() {
		if text := []byte(v.Text()); textfile.CheckJSON(text, maxRowParts) == nil && json.Valid(text) {
			return valueOf(text)
		}
	}
	return v
}

// Fields are an object's, in their order.
func (v Value) Fields() (fields []Field) {
	if v.IsObject() {
		_ = jsonparser.ObjectEach(v.data, func(name, data []byte, kind jsonparser.ValueType, _ int) error {
			fields = append(fields, Field{string(name), Value{kind: kind, data: data}})
			return nil
		})
	}
	return fields
}

// Get returns the first of the keys that an object has a value for.
func (v Value) Get(keys ...string) Value {
	fields := v.Fields()
	for _, key := range keys {
		if i := slices.IndexFunc(fields, func(f Field) bool { return !f.Missing() && f.Key() == key }); i >= 0 {
			return fields[i].Value
		}
	}
	return Value{}
}

// Items are a list's. Any other value is its own only item, unless it is missing.
func (v Value) Items() (items []Value) {
	if v.Missing() {
		return nil
	} else if !v.IsList() {
		return []Value{v}
	}
	_, _ = jsonparser.ArrayEach(v.data, func(data []byte, kind jsonparser.ValueType, _ int, _ error) {
		items = append(items, Value{kind: kind, data: data})
	})
	return items
}
