package form

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

const (
	city  = `{"type": "object", "properties": {"city": {"$ref": "#/$defs/name"}}, "required": ["city"], "$defs": {"name": {"type": "string"}}}`
	tools = `[{"type": "function", "function": {"name": "weather", "parameters": ` + city + `}}, {"type": "function", "function": {"name": "clock"}},
		{"type": "custom", "custom": {"name": "shell"}}]`
)

func TestForms(t *testing.T) {
	calls := func(pairs ...string) (output results.Output) {
		for i := 0; i < len(pairs); i += 2 {
			output.ToolCalls = append(output.ToolCalls, results.ToolCall{Name: pairs[i], Arguments: pairs[i+1]})
		}
		return output
	}
	text := func(text string) results.Output { return results.Output{Text: text} }
	cut := func(output results.Output) results.Output {
		output.AtLimit = true
		return output
	}
	auto, required := Ask{tools: tools}, Ask{tools: tools, choice: `"required"`}
	named := Ask{tools: tools, choice: `{"type": "function", "function": {"name": "clock"}}`}
	schema, object := Ask{format: `{"type": "json_schema", "json_schema": {"schema": ` + city + `}}`}, Ask{format: `{"type": "json_object"}`}
	const oslo = `{"city": "Oslo"}`
	for i, c := range []struct {
		ask    Ask
		output results.Output
		want   results.Form
	}{
		{auto, calls("weather", oslo), results.ValidCall},
		{auto, calls("weather", oslo, "clock", "", "shell", "ls"), results.ValidCall},
		{auto, cut(calls("weather", oslo)), results.ValidCall},
		{auto, calls("wether", oslo), results.UnwantedCall},
		{named, calls("weather", oslo), results.UnwantedCall},
		{Ask{tools: tools, parallel: "false"}, calls("clock", "{}", "clock", "{}"), results.UnwantedCall},
		{auto, calls("weather", oslo+oslo), results.MalformedCall},
		{auto, calls("clock", "[]"), results.MalformedCall},
		{auto, calls("clock", "{}", "weather", `{"city": 5}`), results.MismatchedCall},
		{auto, calls("weather", ""), results.MismatchedCall},
		{auto, cut(calls("weather", `{}`, "weather", `{"ci`)), results.MismatchedCall},
		{auto, cut(calls("weather", oslo, "weather", `{"ci`)), results.CutCall},
		{auto, cut(calls("clock", "")), results.CutCall},
		{auto, text("Sunny."), results.NoCall},
		{auto, cut(text("Sun")), results.CutText},
		{required, text("Sunny."), results.MissingCall},
		{named, text("Noon."), results.MissingCall},
		{required, cut(text("")), results.CutBeforeCall},
		{schema, text(" " + oslo + "\n"), results.ValidJSON},
		{schema, text("```json\n" + oslo + "\n```"), results.MalformedJSON},
		{schema, text(oslo + " Anything else?"), results.MalformedJSON},
		{schema, text(""), results.MalformedJSON},
		{schema, text(strings.Repeat("[", 1e6)), results.MalformedJSON},
		{schema, text(`{"town": "Oslo"}`), results.MismatchedJSON},
		{schema, cut(text(`{"city": "Os`)), results.CutJSON},
		{object, text(`{}`), results.ValidJSON},
		{object, text(`12`), results.MismatchedJSON},
		{Ask{tools: tools, format: object.format}, text(`{}`), results.ValidJSON},
		{Ask{tools: tools, format: object.format}, calls("clock", "{}"), results.ValidCall},
	} {
		rule, err := c.ask.Rule(Schemas{})
		if err != nil {
			t.Fatal(err)
		}
		if got := rule.Judge([]results.Output{c.output}); got != c.want {
			t.Errorf("case %d is %s, want %s", i, got, c.want)
		}
	}
	rule, _ := schema.Rule(Schemas{})
	if got := rule.Judge([]results.Output{text(oslo), text("no"), text(oslo)}); got != results.MalformedJSON {
		t.Errorf("a reply with one bad choice is %s", got)
	}
	for _, ask := range []Ask{{tools: tools, choice: `"none"`}, {format: `{"type": "text"}`}} {
		if rule, err := ask.Rule(Schemas{}); rule != nil || err != nil {
			t.Errorf("%v is judged: %v", ask, err)
		}
	}
}

func TestASchemaReadsNoURLAndNoFile(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "part.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Chdir(filepath.Dir(file))
	for _, schema := range []string{
		`{"$ref": "` + server.URL + `"}`, `{"$schema": "` + server.URL + `"}`, `{"$ref": "file://` + file + `"}`, `{"$ref": "` + file + `"}`, `{"$ref": "part.json"}`,
	} {
		if _, err := (Schemas{}).compile([]byte(schema)); !strings.Contains(fmt.Sprint(err), "no URL or file is ever read") {
			t.Errorf("%s: %v", schema, err)
		}
	}
}
