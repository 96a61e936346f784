package form

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schemas holds those that were compiled, by their text, since a dataset's rows share most of their tools.
type Schemas map[string]*jsonschema.Schema

// place is the address that a schema is given. Nothing lies there.
const place = "schema:///"

// noLoader keeps a $ref from reading a URL or a file.
type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

// compile gives nil for no schema. Its error continues a sentence about the schema.
func (s Schemas) compile(text json.RawMessage) (*jsonschema.Schema, error) {
	if known := s[string(text)]; known != nil {
		return known, nil
	}
	document, _ := parse(string(text))
	if document == nil {
		return nil, nil
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(place, document); err != nil {
		return nil, fmt.Errorf("cannot be used: %w", err)
	}
	schema, err := compiler.Compile(place)
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("refers to %.100q, and no URL or file is ever read; put that part under $defs", strings.TrimPrefix(outside.URL, place))
	} else if err != nil {
		return nil, fmt.Errorf("is not a valid JSON schema: %.200s", cause(err))
	}
	s[string(text)] = schema
	return schema, nil
}

// cause is the first fault that the library found, on one line.
func cause(err error) string {
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		fault, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err)
		for ok && len(fault.Causes) > 0 {
			fault = fault.Causes[0]
		}
		if ok {
			err = fault
		}
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), place, "")), " ")
}

func parse(text string) (value any, ok bool) {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	return value, err == nil
}

func isObject(value any) bool {
	_, ok := value.(map[string]any)
	return ok
}

func fits(value any, schema *jsonschema.Schema) bool {
	return schema == nil || schema.Validate(value) == nil
}
