// Package form judges whether a reply is the tool call or the JSON that its request asked for.
package form

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/servebench/servebench/results"
)

// Ask is the JSON of the fields of a chat request that say what form its reply must have.
type Ask struct{ tools, choice, parallel, format string }

// AskOf also reads the older names of the fields. It is zero for a request that asks for nothing.
func AskOf(field func(name string) string) Ask {
	ask := Ask{tools: cmp.Or(field("tools"), field("functions")), format: field("response_format")}
	if ask.tools != "" {
		ask.choice, ask.parallel = cmp.Or(field("tool_choice"), field("function_call")), field("parallel_tool_calls")
	}
	return ask
}

// Rule is what an Ask wants of a reply. It is safe for concurrent use.
type Rule struct {
	// tools are those that may be called.
	tools            map[string]tool
	required, single bool
	json             bool
	// object says that the JSON must be one, where there is no schema.
	object bool
	schema *jsonschema.Schema
}

type tool struct {
	// freeText marks a custom tool, whose input is not JSON.
	freeText bool
	schema   *jsonschema.Schema
}

// declaration is a tool or a choice of one, with or without its wrapping.
type declaration struct {
	Name             string
	Parameters       json.RawMessage
	Function, Custom *declaration
}

func (d *declaration) unwrapped() *declaration { return cmp.Or(d.Function, d.Custom, d) }

// Misshapen is a fault for which servers refuse a request. After any other, only the judging of its reply suffers.
type Misshapen struct{ error }

// Rule is nil where nothing can be judged. Beside an error it holds the parts that could be read.
func (a Ask) Rule(schemas Schemas) (*Rule, error) {
	r := &Rule{tools: map[string]tool{}, single: a.parallel == "false"}
	faults := []error{r.readTools(a.tools, schemas), r.readChoice(a.choice), r.readFormat(a.format, schemas)}
	err := cmp.Or(faults...)
	if misshapen, found := errors.AsType[Misshapen](errors.Join(faults...)); found {
		err = misshapen
	}
	if len(r.tools) == 0 && !r.json {
		return nil, err
	}
	return r, err
}

func (r *Rule) readTools(list string, schemas Schemas) (err error) {
	var declared []declaration
	if json.Unmarshal([]byte(cmp.Or(list, "[]")), &declared) != nil {
		return Misshapen{errors.New(`tools must be a list such as [{"type": "function", "function": {"name": ...}}]`)}
	}
	for i, d := range declared {
		function := d.unwrapped()
		schema, schemaErr := schemas.compile(function.Parameters)
		if function.Name == "" {
			err = cmp.Or(err, fmt.Errorf("tool %d has no name", i+1))
			continue
		}
		if schemaErr != nil {
			err = cmp.Or(err, fmt.Errorf("the schema of the tool %.60q %w", function.Name, schemaErr))
		}
		r.tools[function.Name] = tool{freeText: d.Custom != nil, schema: schema}
	}
	return err
}

func (r *Rule) readChoice(choice string) error {
	var chosen declaration
	_ = json.Unmarshal([]byte(choice), &chosen) // a word names no tool
	name := chosen.unwrapped().Name
	only, declared := r.tools[name]
	switch r.required = choice == `"required"` || name != ""; {
	case choice == `"none"`:
		clear(r.tools)
	case declared:
		r.tools = map[string]tool{name: only}
	case name != "":
		return Misshapen{fmt.Errorf("tool_choice names %.60q, which is not among the tools", name)}
	}
	return nil
}

func (r *Rule) readFormat(text string, schemas Schemas) (err error) {
	var format struct {
		Type   string
		Schema json.RawMessage // as llama.cpp takes it
		Nested struct {
			Schema json.RawMessage
		} `json:"json_schema"`
	}
	if json.Unmarshal([]byte(cmp.Or(text, "{}")), &format) != nil || format.Type == "object" || format.Type == "array" { // a bare schema
		return Misshapen{errors.New(`response_format must be an object such as {"type": "json_object"} or {"type": "json_schema", "json_schema": {"name": ..., "schema": ...}}`)}
	}
	if r.json, r.object = strings.HasPrefix(format.Type, "json_"), format.Type == "json_object"; format.Nested.Schema != nil {
		format.Schema = format.Nested.Schema
	}
	if r.schema, err = schemas.compile(format.Schema); err != nil {
		return fmt.Errorf("the schema of response_format %w", err)
	}
	return nil
}

// Judge gives the form of the first choice that is not valid, or else that of a call if there is one.
func (r *Rule) Judge(choices []results.Output) (form results.Form) {
	for _, output := range choices {
		switch own := r.judge(output); own {
		case results.ValidCall:
			form = own
		case results.ValidJSON, results.NoCall, results.CutText:
			form = cmp.Or(form, own)
		default:
			return own
		}
	}
	return form
}

func (r *Rule) judge(output results.Output) results.Form {
	unlessCut := func(form, cut results.Form) results.Form {
		if output.AtLimit {
			return cut
		}
		return form
	}
	for i, call := range output.ToolCalls {
		// The limit can have cut only the last.
		if form := r.judgeCall(call, output.AtLimit && i == len(output.ToolCalls)-1); form != results.ValidCall {
			return form
		}
	}
	switch {
	case len(output.ToolCalls) > 1 && r.single:
		return results.UnwantedCall
	case len(output.ToolCalls) > 0:
		return results.ValidCall
	case r.required:
		return unlessCut(results.MissingCall, results.CutBeforeCall)
	case !r.json:
		return unlessCut(results.NoCall, results.CutText)
	}
	switch value, ok := parse(output.Text); {
	case !ok:
		return unlessCut(results.MalformedJSON, results.CutJSON)
	case r.object && !isObject(value), !fits(value, r.schema):
		return results.MismatchedJSON
	}
	return results.ValidJSON
}

func (r *Rule) judgeCall(call results.ToolCall, atLimit bool) results.Form {
	called, declared := r.tools[call.Name]
	arguments, ok := parse(cmp.Or(call.Arguments, "{}"))
	ok = ok && isObject(arguments)
	valid := declared && (called.freeText || ok && fits(arguments, called.schema))
	switch {
	// A server may close the JSON of a call that was cut, so the limit explains any fault.
	case atLimit && (!valid || call.Arguments == "" || called.freeText):
		return results.CutCall
	case valid:
		return results.ValidCall
	case !declared:
		return results.UnwantedCall
	case !ok:
		return results.MalformedCall
	}
	return results.MismatchedCall
}
