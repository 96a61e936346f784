// Package schema keeps the published JSON Schemas in step with the types that they describe.
package schema

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	module = "github.com/servebench/servebench/"
	// folder is relative to a top-level package, whose test this is.
	folder = "../schemas"
)

// Reflector describes the keys of the package under test with its fields' comments.
func Reflector(t *testing.T, pkg, tag string) *jsonschema.Reflector {
	t.Helper()
	r := &jsonschema.Reflector{FieldNameTag: tag, Anonymous: true, ExpandedStruct: true}
	if err := r.AddGoComments(module+pkg, "."); err != nil {
		t.Fatal(err)
	}
	for name, comment := range r.CommentMap {
		r.CommentMap[name] = strings.Join(strings.Fields(comment), " ")
	}
	return r
}

// Published checks that the file holds the schema, or with BENCH_UPDATE set writes it.
// It returns a function that validates a JSON document by that file.
func Published(t *testing.T, file string, made *jsonschema.Schema) (validate func(document []byte) error) {
	t.Helper()
	path := filepath.Join(folder, file)
	want, err := json.MarshalIndent(made, "", "  ")
	if want = append(want, '\n'); err == nil && os.Getenv("BENCH_UPDATE") != "" {
		err = os.WriteFile(path, want, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
		t.Errorf("%s is out of date; run `make schemas`", path)
	}
	compiled, err := validator.NewCompiler().Compile(path)
	if err != nil {
		t.Fatal(err)
	}
	return func(document []byte) error {
		value, err := validator.UnmarshalJSON(bytes.NewReader(document))
		if err != nil {
			return err
		}
		return compiled.Validate(value)
	}
}

// Either allows a value of any of the schemas.
func Either(description string, schemas ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{Description: description, AnyOf: schemas}
}

// Type allows any value of a JSON type.
func Type(name string) *jsonschema.Schema { return &jsonschema.Schema{Type: name} }
