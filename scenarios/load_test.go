package scenarios

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/servebench/servebench/internal/failure"
)

const minimal = "model: org/m\ndeploy: {target: local}\n"

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mine.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tryLoad(source string, settings ...string) (*Scenario, error) {
	var overrides []Override
	for _, setting := range settings {
		path, value, _ := strings.Cut(setting, "=")
		overrides = append(overrides, Override{Path: strings.TrimSpace(path), Value: strings.TrimSpace(value)})
	}
	return Load(source, overrides...)
}

func mustLoad(t *testing.T, source string, settings ...string) *Scenario {
	t.Helper()
	s, err := tryLoad(source, settings...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func mustExpand(t *testing.T, s *Scenario) []*Scenario {
	t.Helper()
	cells, err := s.Expand()
	if err != nil {
		t.Fatal(err)
	}
	return cells
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Scenario{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestShippedScenariosLoadFromAnyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("demo", 0o700); err != nil {
		t.Fatal(err)
	}
	for _, name := range append(Shipped(), "demo") {
		s := mustLoad(t, name)
		same(t, []string{s.Name, s.Dir()}, []string{name, ""})
	}
	if _, err := Load("dmeo"); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), "demo") {
		t.Errorf("got %v", err)
	}
}

func TestDefaults(t *testing.T) {
	s := mustExpand(t, mustLoad(t, save(t, minimal)))[0]
	same(t, []string{s.Name, s.Deploy.Engine, s.Quantize.Mode, s.Workload.Output}, []string{"mine", "llamacpp", "none", "forced"})
	same(t, s.GenerationParams, GenerationParams{
		Temperature: new(1.0), TopP: new(1.0), MinP: new(0.0), TopK: new(40), PresencePenalty: new(0.0), FrequencyPenalty: new(0.0),
		MaxInputTokens: 1024, BestOf: 1, MaxOutputTokens: 64,
	})
	same(t, mustExpand(t, mustLoad(t, save(t, minimal), "deploy.command=[serve]"))[0].Deploy.Engine, "command")
}

func TestValuesAreReadByTheKeysType(t *testing.T) {
	s := mustLoad(t, "testdata/cluster.yaml")
	same(t, []string{s.Revision, s.Quantize.Mode, s.Formatter.MemoryTemplate}, []string{"1.10", "fp8", ""})
	same(t, s.Deploy.Args, []string{"--max-num-seqs", "256"})
	same(t, s.Stress, Stress{Requests: 30, Timeout: 90 * time.Second, Attempts: 3, Concurrency: 1})
	same(t, s.Deploy.Kubernetes.Patch["spec"],
		map[string]any{"replicas": 1, "share": 2.0, "label": "1", "gone": nil, "flags": []any{true}, "empty": map[string]any{}})
}

func TestAllMistakesComeTogether(t *testing.T) {
	_, err := tryLoad("testdata/mistakes.yaml", "sweep.sol=2s", "stress.attempts=x")
	want, _ := os.ReadFile("testdata/mistakes.txt")
	same(t, fmt.Sprintln(err), string(want))
}

func TestRefusals(t *testing.T) {
	aliases := "x-0: &a0 [a, a, a, a]\n"
	for i := range 20 {
		aliases += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ text, want string }{
		{"", "mine.yaml:1: model: is required"},
		{"[a, b]", ":1: must hold keys"},
		{"model: m\ndeploy:\n\ttarget: sim", "spaces, not tabs"},
		{"```yaml\n" + minimal + "```", "remove the ``` lines"},
		{"model:\u00a0m\ndeploy: {target: sim}", "no-break spaces"},
		{"model: m\ndeploy: {target: ｋｓｅｒｖｅ}", "did you mean kserve?"},
		{minimal + "name: caf\xe9", ":3: is not valid UTF-8"},
		{minimal + "---\n" + minimal, ":3: a second YAML document"},
		{minimal + "name: !env X", ":3: has a YAML tag"},
		{minimal + "sweep.slo: 2s", "nest it"},
		{minimal + "sweep: {slo:2s}", "sweep.slo: needs a plain space"},
		{minimal + "sweep: {slo: }", "sweep.slo: has no value"},
		{minimal + "sweep: {batch_sizes: []}", "is empty"},
		{minimal + "variants: {a: {deploy.gpus: h100}}", "cannot be set by a variant"},
		{minimal + "variants: {a: {sweep.slo: 1, sweep: {slo: 2}}}", "already set"},
		{minimal + "variants: {../a: {}}", "needs a name"},
		{minimal + "variants:\n  a: {}\n  b:\n    deploy.engine: command", "deploy.command: is required"},
		{"model: m\ndeploy: {target: local, command: [serve, {port}]}", "in quotes"},
		{"model: ./absent\ndeploy: {target: local}", ":1: model: cannot open"},
		{"deploy: {target: attach, url: 'http://localhost'}", "model: is required"},
		{"model: m\ndeploy: {target: attach}", ":2: deploy.url: is required"},
		{"model: m\ndeploy: {target: attach, url: 'localhost:8000'}", "http://"},
		{"model: m\ndeploy: {target: attach, url: 'http://localhost', gpus: [a100, h100]}", "several GPUs"},
		{"x-a: &a [*a]", "levels deep"},
		{"x-a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40), "levels deep"},
		{aliases, "aliases are expanded"},
		{strings.Repeat("#\n", 1<<20), "larger than the limit"},
	} {
		_, err := Load(save(t, c.text))
		if problems, ok := errors.AsType[Problems](err); !ok || !strings.Contains(problems.Error(), c.want) {
			t.Errorf("%.80q gave %v, want %s", c.text, err, c.want)
		}
	}
}

func TestValidateAScenarioBuiltFromFlags(t *testing.T) {
	s := Default()
	s.Deploy = Deploy{Target: "attach", URL: "http://localhost:8000/v1"}
	cell := mustExpand(t, s)[0]
	same(t, cell.GenerationParams, Default().GenerationParams)
	cell.Name = "flags"
	same(t, reload(t, cell), cell)

	s.Stress.Concurrency = 0
	_, err := s.Expand()
	same(t, err, Problems{{Path: "stress.concurrency", Message: "must be from 1 to 100000, not 0"}})
}

func TestPaths(t *testing.T) {
	file := save(t, `model: weights
deploy: {target: local, gpus: [{card: a100, set: {workload: {dataset: data}}}]}
variants: {folder: {}, file: {model: m.gguf}, hub: {model: org/m}}`)
	dir, current := filepath.Dir(file), t.TempDir()
	t.Chdir(current)
	for _, path := range []string{dir + "/weights", dir + "/data", dir + "/m.gguf", "data"} {
		if err := os.Mkdir(path, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	for _, cell := range mustExpand(t, reload(t, mustLoad(t, file))) {
		got = append(got, cell.Model)
		same(t, []string{cell.Workload.Dataset, cell.Workload.Output}, []string{dir + "/data", "natural"})
	}
	same(t, got, []string{dir + "/weights", dir + "/m.gguf", "org/m"})
	same(t, mustExpand(t, mustLoad(t, file, "workload.dataset=data"))[0].Workload.Dataset, current+"/data")
	same(t, mustLoad(t, file).Dir(), dir)
	same(t, mustLoad(t, save(t, "model: ./m.gguf\ndeploy: {target: attach, url: 'http://localhost'}")).Model, "./m.gguf")
}

func FuzzLoad(f *testing.F) {
	for _, file := range []string{"testdata/cluster.yaml", "testdata/mistakes.yaml"} {
		text, _ := os.ReadFile(file)
		f.Add(text, "deploy.gpus", "h100")
	}
	f.Add([]byte(minimal), "variants", "{a: {deploy.env.A: b, deploy.args: [--api-key, k]}}")
	f.Fuzz(func(t *testing.T, text []byte, path, value string) {
		s, err := load(text, "fuzz.yaml", "/", []Override{{path, value}})
		if err != nil {
			if !errors.Is(err, failure.ErrInput) {
				t.Fatal(err)
			}
			return
		}
		if len(s.Hidden()) == 0 {
			same(t, reload(t, s), s)
		}
	})
}
