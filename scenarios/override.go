package scenarios

import (
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// rivals are keys that exclude each other, so that an override of one clears the other.
var rivals = map[string]string{
	"sweep.requests": "sweep.duration", "sweep.duration": "sweep.requests",
	batchSizesKey: ratesKey, ratesKey: batchSizesKey,
}

// change is an override of one key or one entry of a map, parsed.
type change struct {
	path  string
	value *yaml.Node
	at    origin
}

// parseOverrides reads the overrides' text. originOf says where each was written.
func parseOverrides(overrides []Override, originOf func(path string) origin, problems *Problems) []change {
	var changes []change
	for _, o := range overrides {
		d := &decoder{origins: origins{}, problems: problems, fixed: new(originOf(o.Path))}
		if n := d.overrideValue(o); n != nil {
			changes = append(changes, d.split(n, o.Path, n)...)
		}
	}
	return changes
}

// overrideValue takes the value of a text key as it is typed, unless it is in
// quotes: "{bot_name}: {message}" and "a #b" mean something else to YAML.
func (d *decoder) overrideValue(o Override) *yaml.Node {
	field, entry, known := new(Scenario).locate(o.Path)
	isText := field.Kind() == reflect.String || entry != ""
	isQuoted := strings.HasPrefix(o.Value, `"`) || strings.HasPrefix(o.Value, "'")
	switch {
	case len(o.Value) > maxFileBytes || !utf8.ValidString(o.Path+o.Value):
		d.report(nil, o.Path, "must be UTF-8 text of at most 1 MiB")
		return nil
	case !known, isText && !isQuoted && o.Value != "null":
		return textNode(o.Value)
	}
	return d.parse([]byte(o.Value), o.Path)
}

// split turns a value for a whole section or map of text into a change for each of its keys.
func (d *decoder) split(name *yaml.Node, path string, value *yaml.Node) []change {
	field, rest, known := new(Scenario).locate(path)
	sectionPath := strings.TrimSuffix(strings.TrimSuffix(path, rest), ".")
	isSection := field.Kind() == reflect.Struct
	switch {
	case !known && isSection:
		unknown, _, _ := strings.Cut(rest, ".")
		d.unknownKey(name, field.Type(), sectionPath, unknown)
		return nil
	case !known:
		d.report(name, path, "unknown key; set %s as a whole", sectionPath)
		return nil
	case field.Type() == reflect.TypeFor[Endpoint]() && value.Kind == yaml.ScalarNode:
		return d.split(name, join(path, "url"), value)
	case value.Kind == yaml.MappingNode && (isSection || field.Type() == textMapType && rest == "" && len(value.Content) > 0):
		var changes []change
		for name, value := range entries(value) {
			changes = append(changes, d.split(name, join(path, name.Value), value)...)
		}
		return changes
	case isSection:
		d.report(name, path, "is a section; set one of its keys, such as %s.%s", path, keysOf(field.Type())[0].name)
		return nil
	}
	return []change{{path, value, d.at(name)}}
}

// set reads the changes of a variant or a card, which is at the path owner.
func (d *decoder) set(n *yaml.Node, owner string) []Override {
	if n.Kind != yaml.MappingNode {
		if !isNull(n) {
			d.fail(n, owner, "must map keys to values, as in {sweep.slo: 2s}")
		}
		return nil
	}
	var set []Override
	paths := &decoder{file: d.file, fixed: d.fixed, origins: origins{}, problems: d.problems}
	for name, value := range entries(n) {
		for _, c := range paths.split(name, name.Value, value) {
			if !allowedInSet(c, d.problems) {
				continue
			}
			if first, seen := paths.origins[c.path]; seen && !first.reported {
				d.problems.add(c.at, c.path, "is already set on line %d; keep one", first.line)
				continue
			}
			paths.origins[c.path] = c.at
			scratch := &Scenario{origins: origins{}}
			var unreadable Problems
			scratch.apply([]change{c}, &unreadable)
			for _, p := range unreadable {
				d.problems.add(c.at, p.Path, "%s", p.Message)
			}
			if len(unreadable) == 0 {
				d.origins[join(owner, c.path)] = c.at
				set = append(set, scratch.override(c.path))
			}
		}
	}
	return set
}

func allowedInSet(c change, problems *Problems) bool {
	if within(c.path, "tune") {
		problems.add(c.at, c.path, "cannot be set by a variant or a GPU; set it once, for the scenario")
		return false
	}
	if c.path == variantsKey || c.path == gpusKey {
		problems.add(c.at, c.path, "cannot be set by a variant or a GPU, since each variant runs on each GPU")
		return false
	}
	return true
}

// apply makes the changes of one layer: the command line, a variant or a card.
func (s *Scenario) apply(changes []change, problems *Problems) {
	for _, c := range changes {
		if rival, ok := rivals[c.path]; ok {
			field, _, _ := s.locate(rival)
			if c.displacesRival() {
				field.SetZero()
			}
		}
	}
	for _, c := range changes {
		d := &decoder{origins: s.origins, problems: problems, fixed: &c.at}
		field, entry, _ := s.locate(c.path)
		if entry == "" {
			s.origins.forget(c.path)
		}
		s.origins[c.path] = c.at
		if entry != "" {
			d.entry(c.value, field, entry, c.path)
		} else {
			d.value(c.value, field, c.path)
		}
	}
}

// displacesRival is false for a count or a duration that is written as zero, which unsets it.
func (c change) displacesRival() bool {
	return strings.ContainsAny(c.value.Value, "123456789") || len(c.value.Content) > 0 || c.path == ratesKey && c.value.Value == "auto"
}

// applyCommandLine makes the changes, and takes from the variants and cards whatever would undo them.
func (s *Scenario) applyCommandLine(changes []change, problems *Problems) {
	file := s.clone()
	s.apply(changes, problems)
	s.normalize()
	for _, c := range changes {
		if c.path == gpusKey {
			s.keepCardSettings(file)
		}
	}
	for _, set := range s.sets() {
		for _, c := range changes {
			*set = slices.DeleteFunc(*set, func(o Override) bool {
				return within(o.Path, c.path) || o.Path == rivals[c.path] && c.displacesRival()
			})
			// A set that empties a map must leave the command line's entry in it.
			if slices.ContainsFunc(*set, func(o Override) bool { return within(c.path, o.Path) }) {
				*set = append(*set, s.override(c.path))
			}
		}
	}
}

// keepCardSettings lets a bare name on the command line pick the file's card, with its count, price and set.
func (s *Scenario) keepCardSettings(file *Scenario) {
	for i, card := range s.Deploy.GPUs {
		j := slices.IndexFunc(file.Deploy.GPUs, func(g GPU) bool { return g.Card == card.Card })
		if j < 0 || card.Count != 0 || card.HourlyPrice != nil || card.Set != nil {
			continue
		}
		s.Deploy.GPUs[i] = file.clone().Deploy.GPUs[j]
		for path, at := range file.origins {
			if rest, ok := strings.CutPrefix(path, item(gpusKey, j)); ok {
				s.origins[item(gpusKey, i)+rest] = at
			}
		}
	}
}

// sets returns every variant's and card's changes, by the path of their owner.
func (s *Scenario) sets() map[string]*[]Override {
	sets := map[string]*[]Override{}
	for i := range s.Variants {
		sets[join(variantsKey, s.Variants[i].Name)] = &s.Variants[i].Set
	}
	for i := range s.Deploy.GPUs {
		sets[item(gpusKey, i)+".set"] = &s.Deploy.GPUs[i].Set
	}
	return sets
}

// rewrite passes the values of a set through edit, which sees each in a scenario
// that is otherwise empty. What cannot be read is left for Expand to report.
func rewrite(set []Override, edit func(*Scenario)) []Override {
	var edited []Override
	for _, o := range set {
		var problems Problems
		scratch := &Scenario{origins: origins{}}
		changes := parseOverrides([]Override{o}, scratch.origins.of, &problems)
		if scratch.apply(changes, &problems); len(problems) > 0 {
			edited = append(edited, o)
			continue
		}
		edit(scratch)
		for _, c := range changes {
			edited = append(edited, scratch.override(c.path))
		}
	}
	return edited
}
