package scenarios

import (
	"cmp"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/internal/suggest"
)

const (
	mixKey = "workload.mix"
	// maxClasses bounds the work, since each has its own prompts, connections and figures.
	maxClasses = 32
)

// Class is one kind of request in a mix. In a file it may also hold any key of workload, and inherits the rest.
type Class struct {
	// Required: begins the names of its figures, as in chat.ttft_p95.
	Name string `yaml:"name"`
	// Required: its share of the arrivals, against the other weights. A conversation is one arrival.
	Weight float64 `yaml:"weight"`
	// Another model or LoRA adapter that the server lists.
	Model string `yaml:"model,omitempty"`
	// In place of generation_params.max_input_tokens.
	InputTokens *int `yaml:"input_tokens,omitempty"`
	// In place of generation_params.max_output_tokens.
	OutputTokens *int `yaml:"output_tokens,omitempty"`
	// Limits on its own figures, such as latency_mean: 2s. Beside them sweep.slo applies only if given.
	Limits map[string]time.Duration `yaml:"limits,omitempty"`
	// Set holds its keys of workload, by their whole paths, such as workload.api.
	Set []Override
}

var (
	classType    = reflect.TypeFor[Class]()
	workloadType = reflect.TypeFor[Workload]()
)

// Edit passes each of the class's workload keys through change, which sees it in a scenario that is otherwise empty.
func (c *Class) Edit(change func(*Scenario)) { c.Set = rewrite(c.Set, change) }

// ReadMix takes workload.mix from a file that holds only that list. Its paths are taken from the file's folder.
func (s *Scenario) ReadMix(file string) error {
	text, err := textfile.Read(file, maxFileBytes)
	if err != nil {
		return err
	}
	var problems Problems
	if s.origins == nil {
		s.origins = origins{}
	}
	d := &decoder{file: file, origins: s.origins, problems: &problems}
	switch root := d.parse(text, mixKey); {
	case root == nil:
	case root.Kind != yaml.SequenceNode || len(root.Content) == 0:
		d.fail(root, mixKey, "must be a list of classes, such as [{name: chat, weight: 3}, {name: long, weight: 1, input_tokens: 4000}]")
	default:
		s.origins[mixKey] = d.at(root)
		d.value(root, reflect.ValueOf(&s.Workload.Mix).Elem(), mixKey)
	}
	s.absolutizeMix(filepath.Dir(file))
	return problems.err()
}

func (s *Scenario) absolutizeMix(folder string) {
	for i := range s.Workload.Mix {
		s.Workload.Mix[i].Edit(func(class *Scenario) { class.absolutize("", nil, func(string) string { return folder }) })
	}
}

// class reads its own keys as any section's, and those of workload as a variant's.
func (d *decoder) class(n *yaml.Node, v reflect.Value, path string) {
	if n.Kind != yaml.MappingNode {
		d.section(n, v, path)
		return
	}
	own, inherited := &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.MappingNode}
	for name, value := range entries(n) {
		_, isOwn := findKey(classType, name.Value)
		_, ofWorkload := findKey(workloadType, name.Value)
		switch {
		case name.Value == "mix":
			d.report(name, join(path, "mix"), "cannot be inside a class; list all classes in workload.mix")
		case isOwn:
			own.Content = append(own.Content, name, value)
		case ofWorkload:
			inherited.Content = append(inherited.Content, name, value)
		default:
			d.unknownInClass(name, path)
		}
	}
	d.section(own, v, path)
	changes := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{textNode("workload"), inherited}}
	v.FieldByName("Set").Set(reflect.ValueOf(d.set(changes, path)))
}

func (d *decoder) unknownInClass(name *yaml.Node, path string) {
	var names []string
	for _, k := range keysOf(classType) {
		names = append(names, k.name)
	}
	nearest, alike := suggest.Nearest(name.Value, names)
	switch {
	case name.Value == "slo":
		d.report(name, join(path, "slo"), "unknown key; did you mean limits: {latency_mean: ...}?")
	case alike:
		d.unknownKey(name, classType, path, name.Value)
		d.origins[join(path, nearest)] = cmp.Or(d.origins[join(path, nearest)], origin{reported: true})
	default:
		d.unknownKey(name, workloadType, path, name.Value)
	}
}

// encodedSet gives the names and values of the class's workload keys, in turn.
func (c Class) encodedSet() (content []*yaml.Node) {
	var unreadable Problems // Expand reports them
	scratch := &Scenario{origins: origins{}}
	scratch.apply(parseOverrides(c.Set, scratch.origins.of, &unreadable), &unreadable)
	for _, k := range keysOf(workloadType) {
		path := join("workload", k.name)
		if slices.ContainsFunc(c.Set, func(o Override) bool { return within(o.Path, path) }) {
			content = append(content, textNode(k.name), scratch.encodeAt(path))
		}
	}
	return content
}

// gatherLimits moves the classes' limits among the sweep's, as figures that name their class. One that is there already wins.
func (s *Scenario) gatherLimits() {
	for i := range s.Workload.Mix {
		class := &s.Workload.Mix[i]
		for figure, limit := range class.Limits {
			name := join(class.Name, figure)
			if _, given := s.Sweep.Limits[name]; given {
				continue
			}
			if s.Sweep.Limits == nil {
				s.Sweep.Limits = map[string]time.Duration{}
			}
			s.Sweep.Limits[name] = limit
			s.origins[join("sweep.limits", name)] = s.origins.of(join(item(mixKey, i)+".limits", figure))
		}
		class.Limits = nil
	}
}

// Classes returns, for each class of an expanded scenario's mix, a scenario that sends only that class, and judges nothing.
func (s *Scenario) Classes() (classes []*Scenario) {
	for i := range s.Workload.Mix {
		classes = append(classes, s.class(i, new(Problems)))
	}
	return classes
}

func (s *Scenario) class(i int, problems *Problems) *Scenario {
	class, path, alone, usual := s.Workload.Mix[i], item(mixKey, i), s.clone(), Default()
	alone.Workload.Mix, alone.Sweep.Limits, alone.Gate, alone.Score = nil, nil, Gate{}, usual.Score
	alone.Sweep.SLO = usual.Sweep.SLO
	// With one seed, classes would send the same words.
	alone.Workload.Seed += int64(i)
	alone.apply(s.parseSet(class.Set, path, problems), problems)
	params := &alone.GenerationParams
	if class.InputTokens != nil {
		params.MaxInputTokens = *class.InputTokens
		alone.origins["generation_params.max_input_tokens"] = s.origins.of(path + ".input_tokens")
	}
	if class.OutputTokens != nil {
		params.MaxOutputTokens = *class.OutputTokens
		alone.origins["generation_params.max_output_tokens"] = s.origins.of(path + ".output_tokens")
	}
	alone.normalize()
	alone.fillDependentDefaults()
	return alone
}

// keyInClass is how a class writes the key at path, if it sets it.
func (c Class) keyInClass(path string) (key string, set bool) {
	lengths := map[string]*int{"input_tokens": c.InputTokens, "output_tokens": c.OutputTokens}
	for _, key := range slices.Sorted(maps.Keys(lengths)) {
		if path == "generation_params.max_"+key {
			return key, lengths[key] != nil
		}
	}
	return strings.TrimPrefix(path, "workload."), slices.ContainsFunc(c.Set, func(o Override) bool { return within(path, o.Path) })
}
