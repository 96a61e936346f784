package scenarios

import (
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder fills a Scenario from a YAML tree, by its fields' tags. It carries on
// past mistakes, and notes where each key was set.
type decoder struct {
	file     string
	origins  origins
	problems *Problems
	// fixed, when set, is the origin of everything read: an override's text has no lines of its own.
	fixed *origin
}

func (d *decoder) at(n *yaml.Node) origin {
	if d.fixed != nil {
		return *d.fixed
	}
	return origin{file: d.file, line: n.Line}
}

func (d *decoder) report(n *yaml.Node, path, format string, args ...any) {
	d.problems.add(d.at(n), path, format, args...)
}

// fail reports a value that could not be read.
func (d *decoder) fail(n *yaml.Node, path, format string, args ...any) {
	d.report(n, path, format, args...)
	at := d.at(n)
	at.reported = true
	d.origins[path] = at
}

func (d *decoder) value(n *yaml.Node, v reflect.Value, path string) {
	switch kind := v.Kind(); {
	case d.problems.full():
	case isNull(n) && kind == reflect.Struct:
	case isNull(n) && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map):
		v.SetZero()
	case v.Type() == variantsType:
		v.Set(reflect.ValueOf(d.variants(n, path)))
	case v.Type() == setType:
		v.Set(reflect.ValueOf(d.set(n, path)))
	case v.Type() == reflect.TypeFor[JSON]() && n.Kind != yaml.ScalarNode:
		v.SetString(d.jsonText(n, path))
	case v.Type() == reflect.TypeFor[Phase]() && n.Kind == yaml.MappingNode && len(n.Content) == 2:
		v.SetString(n.Content[0].Value + ":" + n.Content[1].Value) // a space after its colon made it a mapping
	case v.Type() == gpuType && n.Kind == yaml.ScalarNode:
		v.Set(reflect.ValueOf(GPU{Card: n.Value}))
	case v.Type() == reflect.TypeFor[Endpoint]() && n.Kind == yaml.ScalarNode:
		v.FieldByName("URL").SetString(n.Value)
	case v.Type() == classType:
		d.class(n, v, path)
	case kind == reflect.Struct:
		d.section(n, v, path)
	case kind == reflect.Slice:
		d.list(n, v, path)
	case kind == reflect.Map:
		d.mapping(n, v, path)
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(n, v.Elem(), path)
	case kind == reflect.Interface:
		d.freeForm(n, v, path)
	default:
		if err := setScalar(n, v); err != nil {
			d.fail(n, path, "%v", err)
		}
	}
}

func (d *decoder) section(n *yaml.Node, v reflect.Value, path string) {
	if n.Kind != yaml.MappingNode {
		d.fail(n, path, "must hold keys, as in {%s: ...}, with a space after each colon", keysOf(v.Type())[0].name)
		return
	}
	for name, value := range entries(n) {
		k, known := findKey(v.Type(), name.Value)
		switch {
		case known:
			d.origins[join(path, k.name)] = d.at(name)
			d.value(value, v.FieldByIndex(k.Index), join(path, k.name))
		case path == "" && strings.HasPrefix(name.Value, "x-"): // a home for anchors
		default:
			d.unknownKey(name, v.Type(), path, name.Value)
		}
	}
}

func (d *decoder) unknownKey(n *yaml.Node, section reflect.Type, sectionPath, name string) {
	if d.problems.full() {
		return
	}
	// What follows a colon is a value, and may be a secret.
	if before, _, found := strings.Cut(name, ":"); found {
		d.report(n, join(sectionPath, before), "needs a plain space after the colon")
		return
	}
	advice, meant := suggestKey(section, sectionPath, name)
	d.report(n, join(sectionPath, name), "unknown key; %s", advice)
	if _, given := d.origins[meant]; meant != "" && !given {
		d.origins[meant] = origin{reported: true} // not also "is required"
	}
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, path string) {
	items := n.Content
	switch {
	case n.Kind == yaml.SequenceNode:
		if takesAuto(path) && len(items) == 0 {
			d.fail(n, path, "is empty; write auto or a list such as [1, 3, 5]")
		}
	case n.Kind == yaml.MappingNode && v.Type().Elem() == gpuType:
		items = []*yaml.Node{n}
	case n.Kind == yaml.MappingNode:
		d.fail(n, path, "must be a list such as [a, b], not a mapping")
		return
	case takesAuto(path) && strings.EqualFold(n.Value, "auto"):
	case takesAuto(path) && !strings.ContainsAny(n.Value, "0123456789"):
		d.fail(n, path, "must be auto or a list such as [1, 3, 5], not %s", quote(n.Value))
		return
	case v.Type().Elem() != reflect.TypeFor[string]():
		for part := range strings.SplitSeq(n.Value, ",") {
			items = append(items, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.TrimSpace(part), Line: n.Line})
		}
	case strings.ContainsAny(n.Value, ", \t\n"):
		d.fail(n, path, `must be a list such as [a, "b c"]; text is not split at spaces or commas`)
		return
	default:
		items = []*yaml.Node{n}
	}
	if v.SetZero(); path == ratesKey {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	if len(items) > maxNodes {
		d.fail(n, path, "has more than %d items; shorten it", maxNodes)
		return
	}
	for i, child := range items {
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		d.origins[item(path, i)] = d.at(child)
		d.value(child, v.Index(i), item(path, i))
	}
}

func (d *decoder) mapping(n *yaml.Node, v reflect.Value, path string) {
	if n.Kind != yaml.MappingNode {
		d.fail(n, path, "must be a mapping such as {name: value}")
		return
	}
	v.SetZero()
	for name, value := range entries(n) {
		d.origins[join(path, name.Value)] = d.at(name)
		d.entry(value, v, name.Value, join(path, name.Value))
	}
}

func (d *decoder) entry(n *yaml.Node, mapping reflect.Value, name, path string) {
	if mapping.IsNil() {
		mapping.Set(reflect.MakeMap(mapping.Type()))
	}
	value := reflect.New(mapping.Type().Elem()).Elem()
	d.value(n, value, path)
	mapping.SetMapIndex(reflect.ValueOf(name), value)
}

// freeForm reads what is passed on to a server or to Kubernetes, in the types that JSON has.
func (d *decoder) freeForm(n *yaml.Node, v reflect.Value, path string) {
	var value any
	switch {
	case isNull(n):
		return
	case n.Kind == yaml.MappingNode:
		value = map[string]any{}
	case n.Kind == yaml.SequenceNode:
		value = []any{}
	// A list's items stay words, as in guided_choice: [yes, no].
	case n.Style == 0 && isTruthWord(n.Value) && strings.Contains(path, "extra_body") && !strings.HasSuffix(path, "]"):
		value = truths[strings.ToLower(n.Value)]
	case n.Tag == "!!str" || n.Tag == "!!timestamp" || n.Decode(&value) != nil:
		value = n.Value
	}
	if number, ok := value.(float64); ok && !finite(number) {
		d.fail(n, path, "must be a finite number")
	}
	filled := reflect.New(reflect.TypeOf(value)).Elem()
	filled.Set(reflect.ValueOf(value))
	if len(n.Content) > 0 {
		d.value(n, filled, path)
	}
	v.Set(filled)
}

func (d *decoder) variants(n *yaml.Node, path string) []Variant {
	if n.Kind != yaml.MappingNode {
		d.fail(n, path, "must map names to changes, as in {fp8: {quantize.mode: fp8}}")
		return nil
	}
	var variants []Variant
	for name, changes := range entries(n) {
		d.origins[join(path, name.Value)] = d.at(name)
		variants = append(variants, Variant{Name: name.Value, Set: d.set(changes, join(path, name.Value))})
	}
	return variants
}
