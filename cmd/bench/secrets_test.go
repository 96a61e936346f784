package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/scenarios"
)

// shownKeys hold text that is stored and shown as it is: a choice, a name, a file, or words for the model.
var shownKeys = strings.Fields(`
	deploy.work_dir deploy.ssh.host deploy.ssh.dir deploy.ssh.options deploy.ssh.binary deploy.slurm.partition deploy.slurm.account deploy.slurm.time deploy.slurm.gres deploy.slurm.options
	tune.set tune.args tune.require tune.objective
	name tags revision model_name quantize.mode quantize.ignore publish.hub deploy.target deploy.engine deploy.gpus.card
	deploy.ca_cert deploy.sim.model_size deploy.sim.faults deploy.kubernetes.context deploy.kubernetes.namespace deploy.kubernetes.image
	deploy.kubernetes.runner_image deploy.kubernetes.service_account deploy.kubernetes.pull_secrets deploy.kubernetes.node_selector
	deploy.kubernetes.tolerations deploy.kubernetes.resources deploy.kubernetes.worker_resources deploy.kubernetes.secrets
	deploy.kubernetes.runner_binary deploy.kubernetes.volume.claim deploy.kubernetes.volume.path generation_params.stopping_words
	formatter.memory_template formatter.prompt_template formatter.bot_template formatter.user_template formatter.response_template
	workload.dataset_column workload.lengths workload.session_header workload.image_size workload.tools workload.tool_choice workload.response_format
	score.dataset_column workload.trace_unit workload.output workload.api sweep.start sweep.arrival sweep.cancel sweep.phases reward_model.model score.judge.model score.rubric score.flagged_labels
	score.safe_labels gate.require`)

// planted gives every other key that takes text a value with secrets under innocent names. Each @@ becomes a
// marker of its own, and ECHO the address of a server that repeats each request in its error.
var planted = map[string]struct{ target, value string }{
	"model":                         {"refused", "https://me:@@@ECHO/org/model?t=@@"},
	"quantize.command":              {"quantizing", `[sh, crash.sh, "{input}", "{output}", --note, @@]`},
	"publish.s3":                    {"kubernetes", "s3://me:@@@bucket/x?t=@@"},
	"deploy.args":                   {"local kubernetes", `[--note, @@, "--opts=a=b,tag=@@", @@, -H, "X-Custom: @@", '{"team": "@@"}', --door-pin, "73914"]`},
	"deploy.url":                    {"attach kubernetes", "http://me:@@@ECHO/@@7Kq2Lm9Z?t=@@"},
	"deploy.replicas":               {"attach", `["http://@@@ECHO/?@@"]`},
	"deploy.launcher":               {"launched", "[env, NOTE=@@, sh, crash.sh]"},
	"deploy.command":                {"local kubernetes", `[sh, crash.sh, "{port}", @@, "x --note @@ --port {port}"]`},
	"deploy.env":                    {"local kubernetes", `{NOTE: @@, STORE: ";AccountKey=@@", OTEL: "Authorization=Bearer @@", RELAY: "me:@@@proxy", DOOR: 73914, OWN: "${GIVEN}"}`},
	"deploy.dcgm_url":               {"attach kubernetes", "http://me:@@@ECHO/metrics?t=@@"},
	"deploy.gpus.set":               {"attach", "{workload.headers.X-Custom: @@}"},
	"variants":                      {"local", "{a: {deploy.args: [--note, @@]}}"},
	"deploy.kubernetes.bucket":      {"kubernetes", "s3://me:@@@bucket/x"},
	"deploy.kubernetes.s3_endpoint": {"kubernetes", "http://me:@@@ECHO"},
	"deploy.kubernetes.patch": {"kubernetes", `{metadata: {annotations: {note: @@}, labels: {team: @@}}, spec: {
		volumes: [{name: v, csi: {driver: d, volumeAttributes: {secretAccessKey: @@}}}],
		containers: [{name: server, env: [{name: NOTE, value: @@}], lifecycle: {preStop: {exec: {command: [curl, -H, "X-Custom: @@"]}}}},
			{name: side, image: i, command: [sh, -c, "curl -H 'X-Custom: @@' localhost"], args: [@@]}]}}`},
	"workload.dataset":    {"refused", "https://me:@@@ECHO/x?t=@@"},
	"workload.trace":      {"refused", "https://me:@@@ECHO/x?t=@@"},
	"workload.headers":    {"attach", `{X-Custom: @@, X-Team: "team @@", X-Door: 73914, X-Own: "Bearer ${GIVEN}"}`},
	"workload.extra_body": {"attach", "{user: @@, metadata: {notes: [@@]}, api_token: 73914}"},
	"workload.mix":        {"attach", `[{name: a, weight: 1, headers: {X-Custom: @@, X-Own: "Bearer ${GIVEN}"}}, {name: b, weight: 1, extra_body: {user: @@, api_token: 73914}}]`},
	"reward_model.url":    {"attach", "http://me:@@@ECHO/@@7Kq2Lm9Z/classify?t=@@"},
	"score.judge.url":     {"attach", "http://me:@@@ECHO/@@7Kq2Lm9Z?t=@@"},
	"score.against":       {"attach", "http://me:@@@ECHO/@@7Kq2Lm9Z?t=@@"},
	"score.dataset":       {"refused", "https://me:@@@ECHO/x?t=@@"},
}

func textKeys(t reflect.Type, key string) (keys []string) {
	if t == reflect.TypeFor[scenarios.Class]() {
		return []string{key}
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Map, reflect.Pointer:
		return textKeys(t.Elem(), key)
	case reflect.String, reflect.Interface:
		return []string{key}
	case reflect.Struct:
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); field.IsExported() {
				keys = append(keys, textKeys(field.Type, strings.Trim(key+"."+name, "."))...)
			}
		}
	}
	return slices.Compact(keys)
}

func TestEveryKeyWithTextIsPlantedOrKnownToBeShown(t *testing.T) {
	for _, key := range textKeys(reflect.TypeFor[scenarios.Scenario](), "") {
		if _, isPlanted := planted[key]; isPlanted == slices.Contains(shownKeys, key) {
			t.Errorf("%s belongs in either planted or shownKeys", key)
		}
	}
}

// door matches the one marker that is a number, and not the same digits within a figure.
var door = regexp.MustCompile(`(^|[^\w.])73914($|[^\w.])`)

const crashingDeployment = `model: ./tiny
deploy: {target: local, command: [sh, crash.sh, "{port}"]}
`

var plantedScenarios = map[string]string{
	"local":      crashingDeployment,
	"quantizing": crashingDeployment + "quantize: {mode: command}\n",
	"launched":   "model: ./tiny\ndeploy: {target: local, engine: vllm, force: true}\n",
	"attach":     "model: m\ndeploy: {target: attach, url: 'http://ECHO'}\n",
	"refused":    "model: m\ndeploy: {target: sim, sim: {ttft: 1ms}}\n",
	"kubernetes": "model: org/m\ndeploy: {target: kubernetes, gpus: h100, command: [x, '{port}'], kubernetes: {image: i, runner_image: r}}\n",
}

func TestPlantedSecretsAppearNowhere(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/models") {
			fmt.Fprint(w, `{"data": [{"id": "m"}]}`)
			return
		}
		user, password, _ := r.BasicAuth()
		r.Header.Del("User-Agent")
		request, _ := httputil.DumpRequest(r, true)
		http.Error(w, fmt.Sprintf("%s %s %s", user, password, request), http.StatusInternalServerError)
	}))
	t.Cleanup(echo.Close)
	for key, plant := range planted {
		for target := range strings.FieldsSeq(plant.target) {
			t.Run(key+" on "+target, func(t *testing.T) {
				t.Parallel()
				value := strings.Join(strings.Fields(plant.value), " ")
				for letter := 'a'; strings.Contains(value, "@@"); letter++ {
					value = strings.Replace(value, "@@", "tigerlily"+string(letter), 1)
				}
				set := key + "=" + value
				if key == "deploy.gpus.set" {
					set = "deploy.gpus=[{card: h100, set: " + value + "}]"
				}
				address := strings.NewReplacer("ECHO", echo.Listener.Addr().String())
				searchEverything(t, target, address.Replace(plantedScenarios[target]), address.Replace(set))
			})
		}
	}
}

func searchEverything(t *testing.T, target, scenario, set string) {
	dir := t.TempDir()
	files := map[string]string{
		"s.yaml": scenario + "generation_params: {max_input_tokens: 4, max_output_tokens: 2}\nstress: {requests: 1, attempts: 1}\nsweep: {batch_sizes: [1], requests: 1}\n" +
			"gate: {require: ['throughput>=1']}\n",
		"crash.sh": `env; printf '%s\n' "$*"; env | grep -E 'NOTE|STORE|OTEL|RELAY|DOOR|OWN|INHERITED'; exit 1`,
	}
	for name, content := range tinyModel() {
		files["tiny/"+name] = content
	}
	if err := os.Mkdir(filepath.Join(dir, "tiny"), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	search := func(place string, text []byte) {
		for line := range bytes.Lines(text) {
			if bytes.Contains(line, []byte("tigerlily")) || door.Match(line) {
				t.Errorf("%s holds a secret: %.600s", place, line)
			}
		}
	}
	bench := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), "bench", args...)
		cmd.Dir = dir
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "HF_HUB_OFFLINE=1", "GORACE=atexit_sleep_ms=0", "GITHUB_STEP_SUMMARY=summary.md",
			"AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=tigerlily-s3", "AWS_REGION=us-east-1", "GIVEN=tigerlily-given", "INHERITED=tigerlily-inherited",
		}
		output, _ := cmd.CombinedOutput() // most of these fail, as they are meant to
		search("the output of "+args[0], output)
	}
	bench("render", "s.yaml", "--set", set)
	if target != "kubernetes" {
		bench("run", "s.yaml", "--set", set, "--force", "--json", "--markdown", "verdict.md", "--junit", "verdict.xml")
	}
	runs, _ := filepath.Glob(filepath.Join(dir, "runs", "*"))
	if len(runs) == 0 && target != "kubernetes" && target != "refused" {
		t.Error("there is no run to search")
	}
	for _, run := range runs {
		bench("show", run)
		bench("report", run, "--out", "report")
		for _, format := range exportFormats {
			bench("export", run, "--format", format)
		}
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := os.ReadFile(path)
		search(path, text)
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
