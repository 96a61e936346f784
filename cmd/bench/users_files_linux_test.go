package main

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// commandsInFolder has every command, with "mine" wherever a folder can be named. Each may refuse; none may touch a file of the user's.
var commandsInFolder = []string{
	"init", "init mine/scenario.yaml", "plan s.yaml", "render s.yaml", "gpu", "version", "sim --help", "runner --help",
	"run s.yaml --out mine", "run matrix.yaml --out mine", "run --resume mine",
	"stress --url http://127.0.0.1:1 --out mine", "sweep --url http://127.0.0.1:1 --out mine", "score mine --url http://127.0.0.1:1",
	"gate mine/tiny_v1 --require failed<=0 --out mine", "history mine --out mine", "rate battles.csv --runs mine --min-battles 0",
	"list --out mine", "show mine/tiny_v1", "report mine/tiny_v1 --out mine", "report mine/tiny_v1 mine/tiny_v2 --out .",
	"import one.json other.json --out mine", "export mine/tiny_v1 --format json --out mine/record.json",
	"push --out mine --store mine", "tag mine/tiny_v1 a=b --store .", "predict s.yaml --out mine",
	"tune s.yaml --set tune.set={generation_params.max_input_tokens:[9]} --out mine", "tune s.yaml --resume mine",
	"quantize tiny --mode int8 --out mine", "quantize tiny --mode int8 --out fresh", "cache prune --all", "teardown mine", "deactivate mine",
}

// ourNames are the names that bench gives to files, also to unfinished ones.
var ourNames = strings.Fields(`report.html history.html history-1.png history-1.svg history-2.png scenario.yaml score.yaml manifests.yaml
	log.jsonl server.log flagged.jsonl samples/batch-1.jsonl samples/batch-1.jsonl.partial .record.json1 .partial/config.json .fresh.partial/config.json
	quantized/notes.txt tiny_v3/notes.txt`)

func TestEveryCommandLeavesAUsersFilesWhole(t *testing.T) {
	for _, cmd := range newRootCommand().Commands() {
		if name := cmd.Name(); name != "help" && name != "completion" && !slices.ContainsFunc(commandsInFolder, func(line string) bool { return strings.Fields(line)[0] == name }) {
			t.Errorf("bench %s is not tried", name)
		}
	}
	names := slices.Clone(ourNames)
	for _, chart := range strings.Fields("latency throughput tradeoff timeline distribution stress stages gate ranking pareto rating") {
		names = append(names, chart+".png", chart+".svg")
	}
	// With few files in the way the commands get further, and with all of them they must refuse.
	for seed, share := range []float64{0.1, 1} {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			s, random := newSite(t), rand.New(rand.NewPCG(uint64(seed), 14))
			const result = `", "request_rate": "inf", "max_concurrency": 1, "completed": 300, "failed": 0, "request_throughput": 0.37, "mean_e2el_ms": 2700}`
			planted := map[string]string{
				"s.yaml":      strings.Replace(faultScenario, "1, 2, 3, 4", "1", 1),
				"matrix.yaml": "model: tiny\ndeploy: {target: sim, sim: {ttft: 1ms, itl: 1ms}}\nvariants: {a: {}, b: {}}\nstress: {skip: true}\ngeneration_params: {max_output_tokens: 2}\nsweep: {batch_sizes: [1], requests: 4}",
				"battles.csv": "a,b,winner\ntiny_v1,tiny_v2,tie\n", "one.json": `{"model_id": "one` + result, "other.json": `{"model_id": "other` + result,
			}
			for _, name := range names {
				if random.Float64() < share || strings.HasPrefix(name, "rating.") {
					planted[name], planted["mine/"+name] = "the user's "+name, "the user's "+name
				}
			}
			delete(planted, "mine/tiny_v3/notes.txt")
			for name, content := range planted {
				s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
				s.must(os.WriteFile(s.path(name), []byte(content), 0o644))
			}
			for _, line := range commandsInFolder {
				cmd := s.command("bench", strings.Fields(line)...)
				cmd.Env = append(cmd.Env, "BENCH_CACHE="+s.path("mine"))
				output, err := cmd.CombinedOutput()
				if strings.HasPrefix(line, "run ") && !strings.Contains(line, "--resume") && err != nil {
					t.Errorf("bench %s: %v\n%s", line, err, output)
				}
				for name, content := range planted {
					if now, err := fs.ReadFile(os.DirFS(s.dir), name); string(now) != content {
						t.Fatalf("bench %s changed %s (%v):\n%s", line, name, err, output)
					}
				}
			}
		})
	}
}

func TestAResumeKeepsTheSamplesOfAKilledPointAndRefusesOtherWeights(t *testing.T) {
	s := newSite(t)
	s.must(os.WriteFile(s.path("s.yaml"), []byte(strings.Replace(faultScenario, "requests: 12", "duration: 2s", 1)), 0o644))
	partial := s.path(faultRun, "samples", "batch-1.jsonl.partial")
	s.disturb("stress: done", func(bench *os.Process) {
		eventually(func() bool { content, _ := os.ReadFile(partial); return len(content) > 0 })
		s.must(bench.Kill())
	}, "run", "s.yaml")
	measured, err := os.ReadFile(partial)
	s.must(err)

	// Another model of the same size, copied with its time.
	weights := s.path("tiny", "model.safetensors")
	info, err := os.Stat(weights)
	s.must(err)
	original := tinyModel()["model.safetensors"]
	replace := func(content string) {
		s.must(os.WriteFile(weights, []byte(content), 0o644))
		s.must(os.Chtimes(weights, info.ModTime(), info.ModTime()))
	}
	replace(original[:len(original)-2] + "\x01\x01")
	if output := s.exits(2, s.command("bench", s.sitting()...)); !strings.Contains(output, "have changed since the run began") {
		t.Error(output)
	}

	replace(original)
	s.disturb("fetch: ", func(bench *os.Process) { s.must(bench.Signal(os.Interrupt)) }, s.sitting()...)
	kept, _ := filepath.Glob(s.path(faultRun, "set-aside", "*", "batch-1.jsonl"))
	if len(kept) != 1 {
		t.Fatalf("set aside: %q", kept)
	}
	if now, _ := os.ReadFile(kept[0]); len(now) == 0 || !strings.HasPrefix(string(measured), string(now)) {
		t.Errorf("the samples were\n%s\nand are\n%s", measured, now)
	}
}
