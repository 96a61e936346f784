package results

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/servebench/servebench/internal/dev/testbed/schema"
)

func recordSchema(t *testing.T) *jsonschema.Schema {
	reflector := schema.Reflector(t, "results", "json")
	// Releases add keys within a format, so a record may have more or fewer.
	reflector.AllowAdditionalProperties, reflector.RequiredFromJSONSchemaTags = true, true
	root := reflector.Reflect(Record{})
	root.Required = strings.Fields("format submission_id status timestamp simulated model_repo stress latencies throughput_3p7s stages warnings")
	root.Definitions["Point"].Required = strings.Fields("throughput latency_mean latency_p50 latency_p90 requests failed valid")
	root.Title, root.Description = "servebench record, format 1", "A run's record.json. Times are seconds. What was not measured is null or absent."
	root.Properties.Value("format").Const = Format
	allowNull(root, reflect.TypeFor[Record](), root, map[reflect.Type]bool{})
	point := root.Definitions["Point"]
	figure := func(description string) *jsonschema.Schema {
		return schema.Either(description, schema.Type("number"), schema.Type("null"))
	}
	for _, m := range metrics {
		if m.derived {
			point.Properties.Set(string(m.Name), figure("The "+m.Label+", in "+string(m.Unit)+"."))
		}
	}
	point.PatternProperties = map[string]*jsonschema.Schema{
		`^(latency|ttft|tpot|itl)_p[0-9]+(_[0-9]+)?$`: figure("Any percentile that the run named, such as ttft_p99_9."),
	}
	return root
}

// allowNull adds null to each key for which encoding/json may write it.
func allowNull(root *jsonschema.Schema, kind reflect.Type, object *jsonschema.Schema, seen map[reflect.Type]bool) {
	for field := range kind.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner, nullable := field.Type, false
		for inner.Kind() == reflect.Pointer || inner.Kind() == reflect.Slice || inner.Kind() == reflect.Map {
			inner, nullable = inner.Elem(), option == ""
		}
		if field.Anonymous {
			allowNull(root, inner, object, seen)
		} else if definition := root.Definitions[inner.Name()]; definition != nil && inner.Kind() == reflect.Struct && !seen[inner] {
			seen[inner] = true
			allowNull(root, inner, definition, seen)
		}
		if own, found := object.Properties.Get(name); found && nullable {
			description := own.Description
			own.Description = ""
			object.Properties.Set(name, schema.Either(description, own, schema.Type("null")))
		}
	}
}

func TestRecordsFollowThePublishedSchema(t *testing.T) {
	validate := schema.Published(t, "record.schema.json", recordSchema(t))
	stored, _ := filepath.Glob("testdata/format-*/*/record.json")
	if len(stored) == 0 {
		t.Fatal("no stored records")
	}
	sparse, _ := json.Marshal(Record{Format: Format, Latencies: []Point{{}}, Stress: []StressAttempt{{}}, SLO: &SLO{}, Quality: Quality{Fidelity: &Fidelity{}}})
	if err := validate(sparse); err != nil {
		t.Error(err)
	}
	for _, path := range append(stored, "reference/smollm2-cpu.json") {
		data, err := os.ReadFile(path)
		if err == nil {
			err = validate(data)
		}
		if err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, damage := range [][2]string{{`"format":1`, `"format":2`}, {`"latency_mean":null`, `"latency_mean":"1s"`}, {`"valid":false`, `"valid":null`}, {`"submission_id":"",`, ``}} {
		if validate([]byte(strings.Replace(string(sparse), damage[0], damage[1], 1))) == nil {
			t.Errorf("%s passes for %s", damage[1], damage[0])
		}
	}
}
