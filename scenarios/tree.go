package scenarios

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/io/textfile"
)

// Limits on a file, and on what its aliases may make of it.
const (
	maxFileBytes     = 1 << 20
	maxExpandedBytes = 2 * maxFileBytes
	maxNodes         = 20_000
	maxDepth         = 32
)

var plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!merge", "!!map", "!!seq"}

// parse returns YAML text as a tree with no aliases, merge keys or duplicate
// keys left in it, or nil after reporting why it cannot be read.
func (d *decoder) parse(text []byte, path string) *yaml.Node {
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := stream.Decode(&document); {
		case errors.Is(err, io.EOF):
			return (&expander{decoder: d, root: path}).expand(root, path, 0)
		case err != nil:
			line, message := textfile.ExplainYAML(text, err)
			d.fail(&yaml.Node{Line: line}, path, "%s", message)
			return nil
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case !isNull(root):
			d.fail(&document, path, "a second YAML document starts here; keep one scenario in a file, or use variants")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

// expander copies a tree within the limits.
type expander struct {
	*decoder
	root         string
	nodes, bytes int
}

func (e *expander) expand(n *yaml.Node, path string, depth int) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	e.nodes++
	e.bytes += len(n.Value)
	var refusal string
	switch {
	case depth > maxDepth:
		refusal = fmt.Sprintf("is nested more than %d levels deep, or an anchor holds itself; flatten it", maxDepth)
	case e.nodes > maxNodes || e.bytes > maxExpandedBytes:
		refusal = fmt.Sprintf("has more than %d keys and values or 2 MiB of text once its aliases are expanded; shorten it", maxNodes)
	case !slices.Contains(plainTags, n.ShortTag()):
		refusal = "has a YAML tag, which scenarios do not use; put text that starts with ! in quotes"
	}
	if refusal != "" {
		e.fail(n, e.root, "%s", refusal)
		return nil
	}
	plain := &yaml.Node{Kind: n.Kind, Tag: n.ShortTag(), Value: n.Value, Line: n.Line}
	if isTruthWord(n.Value) && n.Style != 0 {
		plain.Style = yaml.DoubleQuotedStyle
	}
	for i, child := range n.Content {
		childPath := path
		if n.Kind == yaml.SequenceNode {
			childPath = item(path, i)
		} else if i%2 == 1 {
			childPath = join(path, clip(plain.Content[i-1].Value, 60))
		}
		if child = e.expand(child, childPath, depth+1); child == nil {
			return nil
		}
		plain.Content = append(plain.Content, child)
	}
	if n.Kind == yaml.MappingNode {
		plain.Content = e.merge(plain, path)
	}
	return plain
}

// merge returns the mapping's entries with those of its merge keys. Its own win, then the earliest merged.
func (e *expander) merge(mapping *yaml.Node, path string) []*yaml.Node {
	var inherited, own, sources []*yaml.Node
	lines := map[string]int{}
	for name, value := range entries(mapping) {
		first, seen := lines[name.Value]
		switch {
		case name.Kind != yaml.ScalarNode:
			e.report(name, path, "has a list or a mapping as a key; put text with braces in quotes")
		case name.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		case name.Tag == "!!merge":
			sources = append(sources, value)
		case seen:
			e.report(name, join(path, name.Value), "is already set on line %d; keep one", first)
		default:
			lines[name.Value] = name.Line
			own = append(own, name, value)
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			e.report(source, join(path, "<<"), "must be a mapping's alias, such as *common")
			continue
		}
		for name, value := range entries(source) {
			if _, seen := lines[name.Value]; !seen {
				lines[name.Value] = name.Line
				inherited = append(inherited, name, value)
			}
		}
	}
	return append(inherited, own...)
}

func entries(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(name, value *yaml.Node) bool) {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// textNode quotes whatever block and plain styles might not keep exactly.
func textNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if text == "<<" || isTruthWord(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}
