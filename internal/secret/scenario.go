package secret

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The keys of a scenario whose values are passed on unread. Every other key is a setting of bench's own, or an address.
const (
	envKey     = "deploy.env"
	headersKey = "workload.headers"
	// BodyKey is the one whose values are part of the workload.
	BodyKey = "workload.extra_body"
	// MixKey lists classes, each of which may hold any key of the workload.
	MixKey = "workload.mix"
	// PatchKey holds a part of a pod.
	PatchKey = "deploy.kubernetes.patch"
	argsKey  = "deploy.args"
	sshKey   = "deploy.ssh.options"
)

var (
	commandKeys = []string{"deploy.command", "deploy.launcher", "quantize.command"}
	freeKeys    = append([]string{envKey, headersKey, BodyKey, MixKey, PatchKey, argsKey, sshKey, "tune.set", "tune.args"}, commandKeys...)
	isURL       = regexp.MustCompile(`^\s*[A-Za-z][A-Za-z0-9+]*://`)
)

// Scenario hides, in place, the values of a scenario's key. The key "" is the whole scenario.
func (f *Finder) Scenario(key string, n *yaml.Node) {
	f.key = key
	variable, isVariable := strings.CutPrefix(key, envKey+".")
	header, isHeader := strings.CutPrefix(key, headersKey+".")
	tuned, isTuned := strings.CutPrefix(strings.Replace(key, "tune.args.", "tune.set.", 1), "tune.set.")
	switch {
	case isTuned && n.Kind == yaml.ScalarNode:
		replace(n, f.Tuned(tuned, n.Value))
	case isVariable:
		f.field(variable, n)
	case isHeader && n.Kind == yaml.ScalarNode:
		replace(n, f.header(header, n.Value))
	case key == argsKey:
		f.words(n, f.Arguments)
	case key == sshKey:
		f.words(n, f.SSHOptions)
	case slices.Contains(commandKeys, key):
		f.words(n, f.Command)
	case key == BodyKey:
		f.field("", n)
	case key == PatchKey:
		f.pod("", n)
	case key == "deploy.gpus.set":
		f.Scenario("", n)
	case key == MixKey && n.Kind == yaml.MappingNode:
		f.Scenario("workload", n)
	case n.Kind == yaml.MappingNode:
		for name, value := range entries(n) {
			if key == envKey || key == headersKey {
				f.key = key
				replace(name, f.name(name.Value))
			}
			if key == "variants" {
				f.Scenario("", value)
			} else {
				f.Scenario(strings.TrimPrefix(key+"."+name.Value, "."), value)
			}
		}
	case isURL.MatchString(n.Value) && !strings.HasPrefix(key, "formatter."):
		replace(n, f.URL(n.Value))
	default:
		for _, item := range n.Content {
			f.Scenario(key, item)
		}
	}
}

// openSSHOption matches those of ssh's options that hold a command. The others name files, hosts and ciphers.
var openSSHOption = regexp.MustCompile(`(?is)^(.*?command[\s=]+)(.+)$`)

// SSHOptions returns what may be shown of ssh's arguments.
func (f *Finder) SSHOptions(words []string) []string {
	public := slices.Clone(words)
	for i, word := range words {
		if parts := openSSHOption.FindStringSubmatch(word); parts != nil {
			public[i] = parts[1] + f.Script(parts[2])
		}
	}
	return public
}

// Tuned returns what may be shown of one of the values that a tuning tries for a flag or a key.
// A word that is listed among alternatives is a setting, unless its name is a credential's.
func (f *Finder) Tuned(name, value string) string {
	switch {
	case isWords(value) && !IsCredential(name):
		return value
	case strings.HasPrefix(name, "-"):
		return f.value(name, value)
	case MayHide(name, value):
		return f.ScenarioText(name, value)
	}
	return value
}

// MayHide reports whether a key with this value is one in which Scenario looks for secrets.
func MayHide(key, value string) bool {
	within := func(free string) bool { return strings.HasPrefix(key+".", free+".") }
	return slices.ContainsFunc(freeKeys, within) || isURL.MatchString(strings.TrimPrefix(value, "["))
}

// ScenarioText is Scenario for YAML text. Text that cannot be read is hidden whole.
func (f *Finder) ScenarioText(key, text string) string {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil {
		return f.take("", text)
	}
	before := len(f.Found)
	for _, root := range document.Content {
		f.Scenario(key, root)
	}
	if len(f.Found) == before {
		return text
	}
	var public bytes.Buffer
	encoder := yaml.NewEncoder(&public)
	encoder.SetIndent(2)
	if encoder.Encode(&document) != nil {
		return Redacted
	}
	return strings.TrimSuffix(public.String(), "\n")
}

func entries(mapping *yaml.Node) func(func(name, value *yaml.Node) bool) {
	return func(yield func(name, value *yaml.Node) bool) {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

func replace(n *yaml.Node, public string) {
	if public != n.Value {
		*n = yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: public}
	}
}

func (f *Finder) words(n *yaml.Node, hide func([]string) []string) {
	if n.Kind != yaml.SequenceNode {
		n = &yaml.Node{Content: []*yaml.Node{n}}
	}
	words := make([]string, len(n.Content))
	for i, item := range n.Content {
		if words[i] = item.Value; item.Kind != yaml.ScalarNode {
			f.field("", item)
		}
	}
	for i, public := range hide(words) {
		replace(n.Content[i], public)
	}
}

// field reads a value of any shape, as in a request's body. Within a credential, everything is one.
func (f *Finder) field(name string, n *yaml.Node) {
	switch {
	case f.key == BodyKey && requestText.MatchString(normalize(name)):
	case n.Kind == yaml.MappingNode:
		for inner, value := range entries(n) {
			if replace(inner, f.name(inner.Value)); IsCredential(name) {
				f.field(name, value)
			} else {
				f.field(inner.Value, value)
			}
		}
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			f.field(name, item)
		}
	default:
		replace(n, f.Named(name, n.Value))
	}
}

// pod reads a patch, by the fields that Kubernetes defines.
func (f *Finder) pod(name string, n *yaml.Node) {
	switch {
	case podSections.MatchString(name):
	case name == "command":
		f.words(n, f.Command)
	case name == "args":
		f.words(n, f.Arguments)
	case slices.Contains([]string{"annotations", "labels", "volumeAttributes", "options"}, name):
		f.field("", n)
	case n.Kind == yaml.MappingNode:
		var owner string
		for field, value := range entries(n) {
			if field.Value == "name" {
				owner = value.Value
			}
		}
		for field, value := range entries(n) {
			switch {
			case field.Value != "value":
				f.pod(field.Value, value)
			case name == "httpHeaders":
				replace(value, f.header(owner, value.Value))
			default:
				f.field(owner, value)
			}
		}
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			f.pod(name, item)
		}
	case !podNames.MatchString(name) || strings.ContainsAny(n.Value, "?= "):
		replace(n, f.Named(name, n.Value))
	}
}
