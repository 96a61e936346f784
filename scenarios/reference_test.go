package scenarios

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	"go.yaml.in/yaml/v3"
)

func TestReferenceFollowsThePublishedSchema(t *testing.T) {
	const (
		page   = "../docs/reference.md"
		marker = "<!-- `make schemas` writes the rest of this page from the comments in scenarios/. -->\n"
	)
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	written, _, found := strings.Cut(string(text), marker)
	if !found {
		t.Fatalf("%s lacks the line %s", page, marker)
	}
	want := written + marker + keyTables(t)
	if os.Getenv("BENCH_UPDATE") != "" {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(text) != want {
		t.Errorf("%s is out of date; run `make schemas`", page)
	}
}

// keyTables has a table for the top level, and one for each section.
func keyTables(t *testing.T) string {
	var defaults map[string]any
	text, err := Default().Marshal()
	if err != nil || yaml.Unmarshal(text, &defaults) != nil {
		t.Fatalf("the defaults are no YAML: %v", err)
	}
	root := scenarioSchema(t)
	var table func(section string, keys *jsonschema.Schema, defaults map[string]any) string
	table = func(section string, keys *jsonschema.Schema, defaults map[string]any) string {
		var rows, sections string
		for name, key := range keys.Properties.FromOldest() {
			dotted := strings.TrimPrefix(section+"."+name, ".")
			inner := keysUnder(root, key)
			if inner == nil && key.Description == "" {
				t.Errorf("the field of %s has no comment", dotted)
			}
			switch {
			case inner == nil:
				rows += keyRow(name, key, defaults[name])
			case key.Description == "":
				innerDefaults, _ := defaults[name].(map[string]any)
				sections += table(dotted, inner, innerDefaults)
			default:
				rows += keyRow(name, key, nil)
				for part, partKey := range inner.Properties.FromOldest() {
					// A class refers to the workload's keys, which have their rows.
					if partKey.Ref == "" || partKey.Description != "" {
						rows += keyRow(name+"."+part, partKey, nil)
					}
				}
			}
		}
		heading := "Top level"
		if section != "" {
			heading = "`" + section + "`"
		}
		return "\n### " + heading + "\n\n| key | meaning |\n|---|---|\n" + rows + sections
	}
	return table("", root, defaults)
}

// keysUnder returns the object that a key or its items hold, or nil for a plain value.
func keysUnder(root, key *jsonschema.Schema) *jsonschema.Schema {
	if key.Items != nil {
		key = key.Items
	}
	if key.Ref != "" {
		key = root.Definitions[path.Base(key.Ref)]
	}
	for _, form := range append([]*jsonschema.Schema{key}, key.AnyOf...) {
		if form.Properties != nil {
			return form
		}
	}
	return nil
}

func keyRow(name string, key *jsonschema.Schema, byDefault any) string {
	row := "| `" + name + "` | " + key.Description
	if len(key.Enum) > 0 {
		var values []string
		for _, value := range key.Enum {
			values = append(values, fmt.Sprintf("`%v`", value))
		}
		row += " One of " + strings.Join(values, ", ") + "."
	}
	if text, isText := byDefault.(string); isText && strings.Contains(text, "{") {
		byDefault = strconv.Quote(text)
	}
	if !slices.Contains([]any{nil, "", false, 0}, byDefault) {
		row += fmt.Sprintf(" Default: `%v`.", byDefault)
	}
	return row + " |\n"
}
