package scenarios

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/invopop/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/dev/testbed/schema"
)

func scenarioSchema(t *testing.T) *jsonschema.Schema {
	changes := func() *jsonschema.Schema { return schema.Either("", schema.Type("object"), schema.Type("null")) }
	reflector := schema.Reflector(t, "scenarios", "yaml")
	reflector.RequiredFromJSONSchemaTags = true
	reflector.Mapper = func(kind reflect.Type) *jsonschema.Schema {
		switch kind {
		case durationType, shareType:
			return schema.Either("", schema.Type("string"), schema.Type("number"))
		case reflect.TypeFor[JSON]():
			return schema.Either("", schema.Type("string"), schema.Type("object"), schema.Type("array"))
		case variantsType:
			return &jsonschema.Schema{Type: "object", AdditionalProperties: changes()}
		case setType:
			return changes()
		case reflect.TypeFor[[]string]():
			return &jsonschema.Schema{Type: "array", Items: schema.Either("", schema.Type("string"), schema.Type("number"), schema.Type("boolean"))}
		case textMapType:
			return &jsonschema.Schema{Type: "object", AdditionalProperties: schema.Either("", schema.Type("string"), schema.Type("number"), schema.Type("boolean"))}
		}
		return nil
	}
	root := reflector.Reflect(Scenario{})
	root.Title, root.Description = "servebench scenario", "The usual spelling of each key. bench also takes some others, and checks more: run bench plan."
	root.Required, root.Definitions["Deploy"].Required = []string{"model", "deploy"}, []string{"target"}
	root.PatternProperties = map[string]*jsonschema.Schema{"^x-": jsonschema.TrueSchema}
	for _, short := range []string{"GPU", "Endpoint"} {
		root.Definitions[short] = schema.Either("", schema.Type("string"), root.Definitions[short])
	}
	for key, names := range map[[2]string][]string{
		{"Deploy", "target"}: targets, {"Deploy", "engine"}: engines, {"Quantize", "mode"}: quantizeModes, {"Workload", "api"}: apis, {"Workload", "output"}: outputs,
	} {
		property := root.Definitions[key[0]].Properties.Value(key[1])
		for _, name := range names {
			property.Enum = append(property.Enum, name)
		}
	}
	for key := root.Definitions["Workload"].Properties.Oldest(); key != nil; key = key.Next() {
		if key.Key != "mix" {
			root.Definitions["Class"].Properties.Set(key.Key, &jsonschema.Schema{Ref: "#/$defs/Workload/properties/" + key.Key})
		}
	}
	root.Definitions["Class"].Properties.Delete("Set")
	root.Definitions["Class"].Required = []string{"name", "weight"}
	for loads, meaning := range map[string]string{"batch_sizes": "The requests in flight at each point", "rates": "An open loop's requests a second at each point"} {
		sweep := root.Definitions["Sweep"].Properties
		list := sweep.Value(loads)
		list.Description = ""
		sweep.Set(loads, schema.Either(meaning+", or auto to search for the limit.", list, &jsonschema.Schema{Const: "auto"}))
	}
	return root
}

func TestScenariosFollowThePublishedSchema(t *testing.T) {
	validateJSON := schema.Published(t, "scenario.schema.json", scenarioSchema(t))
	validate := func(text []byte) error {
		var value any
		if err := yaml.Unmarshal(text, &value); err != nil {
			return err
		}
		document, err := json.Marshal(value)
		if err != nil {
			return err
		}
		return validateJSON(document)
	}
	paths, _ := filepath.Glob("*.yaml")
	for _, path := range append(paths, "../examples/serving.yaml", "../cmd/bench/init.yaml") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		loaded, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		if resolved, _ := loaded.Marshal(); validate(resolved) != nil {
			t.Errorf("%s, resolved: %v", path, validate(resolved))
		}
	}
	const start = "model: m\ndeploy: {target: sim}\n"
	for _, text := range []string{
		"model: m", "model: m\ndeploy: {target: moon}", start + "sweeps: {}", start + "sweep: {batch_sizes: many}", start + "stress: {requests: 1.5}", start + "score: {judge: {uri: x}}",
	} {
		if _, err := load([]byte(text), "s.yaml", "", nil); err == nil || validate([]byte(text)) == nil {
			t.Errorf("the loader or the schema takes %q", text)
		}
	}
}
