package scenarios

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/secret"
)

// Marshal returns YAML that Load reads back to the same scenario, with REDACTED in place of each Hidden value.
func (s *Scenario) Marshal() ([]byte, error) { return s.MarshalShowing() }

// MarshalShowing is Marshal, but leaves in the given values, which the caller knows to be no secrets.
func (s *Scenario) MarshalShowing(shown ...string) ([]byte, error) {
	var problems Problems
	for owner, set := range s.sets() {
		// A value that cannot be read cannot be searched for secrets.
		s.clone().apply(s.parseSet(*set, owner, &problems), &problems)
	}
	if err := problems.err(); err != nil {
		return nil, err
	}
	public := encode(reflect.ValueOf(s).Elem(), "")
	finder := secret.Finder{StandIn: func(text string) string {
		if slices.Contains(shown, text) {
			return text
		}
		return secret.Redacted
	}}
	finder.Scenario("", public)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(public)
	if err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("write the scenario as YAML: %w", err)
	}
	return text.Bytes(), nil
}

// override returns the override that gives a known path its present value.
func (s *Scenario) override(path string) Override {
	n := s.encodeAt(path)
	if n.Tag == "!!str" && (n.Style != 0 || n.Value == "null" || strings.Trim(n.Value, `"' `) != n.Value) {
		n.Style = yaml.DoubleQuotedStyle
	} else if n.Kind == yaml.ScalarNode {
		return Override{Path: path, Value: n.Value}
	} else {
		n.Style = yaml.FlowStyle
	}
	text, _ := yaml.Marshal(n) // cannot fail: the value was read from valid text
	return Override{Path: path, Value: strings.TrimSpace(string(text))}
}

func (s *Scenario) encodeAt(path string) *yaml.Node {
	field, entry, _ := s.locate(path)
	if entry != "" {
		field = field.MapIndex(reflect.ValueOf(entry))
	}
	return encode(field, path)
}

func encode(v reflect.Value, path string) *yaml.Node {
	plain := func(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }
	mapping := &yaml.Node{Kind: yaml.MappingNode}
	put := func(name string, value *yaml.Node) { mapping.Content = append(mapping.Content, textNode(name), value) }
	switch kind := v.Kind(); {
	case !v.IsValid():
		return plain("null")
	case kind == reflect.Pointer || kind == reflect.Interface:
		return encode(v.Elem(), path)
	case path == ratesKey && v.IsNil():
		return plain("null")
	case takesAuto(path) && v.Len() == 0:
		return plain("auto")
	case kind == reflect.String:
		return textNode(strings.ToValidUTF8(v.String(), "\uFFFD"))
	case v.CanFloat():
		text := strconv.FormatFloat(v.Float(), 'g', -1, 64)
		if !strings.ContainsAny(text, ".eIN") {
			text += ".0" // stays a float in a free-form value
		}
		return plain(text)
	case v.Type() == variantsType:
		for _, variant := range v.Interface().([]Variant) {
			put(variant.Name, encode(reflect.ValueOf(variant.Set), ""))
		}
	case v.Type() == setType:
		var unreadable Problems // Marshal has reported them
		for _, c := range parseOverrides(v.Interface().([]Override), origins{}.of, &unreadable) {
			scratch := &Scenario{origins: origins{}}
			scratch.apply([]change{c}, &unreadable)
			put(c.path, scratch.encodeAt(c.path))
		}
	case kind == reflect.Struct:
		for _, k := range keysOf(v.Type()) {
			if field := v.FieldByIndex(k.Index); !k.omitEmpty || !field.IsZero() {
				put(k.name, encode(field, join(path, k.name)))
			}
		}
		if class, ok := v.Interface().(Class); ok {
			mapping.Content = append(mapping.Content, class.encodedSet()...)
		}
	case kind == reflect.Map:
		names := v.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, name := range names {
			put(name.String(), encode(v.MapIndex(name), join(path, name.String())))
		}
	case kind == reflect.Slice:
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for i := range v.Len() {
			list.Content = append(list.Content, encode(v.Index(i), item(path, i)))
			if list.Content[i].Kind != yaml.ScalarNode {
				list.Style = 0
			}
		}
		return list
	default:
		return plain(fmt.Sprint(v.Interface()))
	}
	return mapping
}
