package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/dev/testbed"
)

// team has a repository and a store, and plays the part of both CI systems.
type team struct {
	*testing.T
	repo, store string
	env         []string
}

func newTeam(t *testing.T) team {
	home := t.TempDir()
	tm := team{t, t.TempDir(), filepath.Join(home, "store"), []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "HF_HUB_OFFLINE=1", "AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0",
		"GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=false", "DO_NOT_TRACK=1", "GIT_CONFIG_NOSYSTEM=1",
	}}
	tm.must("git init -q -b main && git config user.name a && git config user.email a@example.invalid")
	return tm
}

func (tm team) shell(dir, script string, env ...string) (output string, code int) {
	cmd := exec.CommandContext(tm.Context(), "bash", "-e", "-c", script)
	cmd.Dir, cmd.Env = dir, slices.Concat(tm.env, env)
	out, _ := cmd.CombinedOutput()
	tm.Logf("%s\n%s", script, out)
	return strings.TrimSpace(string(out)), cmd.ProcessState.ExitCode()
}

func (tm team) must(script string, env ...string) string {
	tm.Helper()
	output, code := tm.shell(tm.repo, script, env...)
	if code != 0 {
		tm.Fatalf("exit code %d", code)
	}
	return output
}

func (tm team) commit(ttft string) (sha string) {
	return tm.must(`echo "$SCENARIO" > serving.yaml && git add serving.yaml && git commit -q --allow-empty -m change && git rev-parse HEAD`, `SCENARIO=name: serving
model: org/a
deploy: {target: sim, gpus: [a100], sim: {ttft: `+ttft+`, itl: 1ms}}
generation_params: {max_input_tokens: 20, max_output_tokens: 2}
stress: {requests: 1}
sweep: {batch_sizes: [4], requests: 8}`)
}

func (tm team) read(path ...string) string {
	tm.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		tm.Fatal(err)
	}
	return string(text)
}

func (tm team) expect(text string, parts ...string) {
	tm.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tm.Fatalf("want %q in\n%s", part, text)
		}
	}
}

// event is a night, or with a branch a push to a pull request.
type event struct{ commit, branch, api string }

// run runs an example's jobs in a fresh checkout, but for the steps that install programs. It returns the first failure's code.
func (tm team) run(example string, e event) (dir string, code int) {
	dir = tm.TempDir()
	tm.must(`git clone -q . "$DIR" && git -C "$DIR" checkout -q "$COMMIT"`, "DIR="+dir, "COMMIT="+e.commit)
	text := []byte(tm.read("../../examples", example+".yml"))
	if strings.HasPrefix(example, "github/") {
		return dir, tm.runGitHub(text, dir, e)
	}
	return dir, tm.runGitLab(text, dir, e)
}

func (tm team) runGitHub(text []byte, dir string, e event) (code int) {
	var workflow struct {
		Jobs map[string]struct {
			If    string
			Steps []struct {
				Name, If, Run string
				Env           map[string]string
			}
		}
	}
	if err := yaml.Unmarshal(text, &workflow); err != nil {
		tm.Fatal(err)
	}
	env := []string{"GITHUB_SHA=" + e.commit, "GITHUB_REF_NAME=main", "GITHUB_STEP_SUMMARY=" + filepath.Join(dir, "summary.md")}
	if e.branch != "" {
		// gh takes any host but github.com for a company's own.
		env = []string{"GITHUB_SHA=merge", "GITHUB_HEAD_REF=" + e.branch, "GITHUB_API_URL=" + e.api, "GITHUB_REPOSITORY=org/repo", "GH_ENTERPRISE_TOKEN=" + commentToken}
	}
	known := map[string]string{
		"vars.BENCH_STORE": tm.store, "github.token": commentToken, "github.event.pull_request.number": "7", "github.event.pull_request.head.sha": e.commit,
	}
	for _, name := range []string{"gate", "comment"} {
		job := workflow.Jobs[name]
		for _, step := range job.Steps {
			if step.Run == "" || step.Name == "Install bench" || code != 0 && !strings.Contains(step.If+job.If, "!cancelled()") {
				continue
			}
			if strings.Contains(step.Run, "${{") {
				tm.Errorf("the step %q puts an expression into its shell line", step.Name)
			}
			own := slices.Clone(env)
			for variable, expression := range step.Env {
				own = append(own, variable+"="+known[strings.Trim(expression, "${} ")])
			}
			_, stepCode := tm.shell(dir, step.Run, own...)
			code = cmp.Or(code, stepCode)
		}
	}
	return code
}

func (tm team) runGitLab(text []byte, dir string, e event) (code int) {
	var jobs map[string]struct {
		Script []string
		Rules  []struct{ When string }
	}
	if err := yaml.Unmarshal(text, &jobs); err != nil {
		tm.Fatal(err)
	}
	env := []string{"BENCH_STORE=" + tm.store, "CI_COMMIT_SHA=" + e.commit, "CI_COMMIT_REF_NAME=" + cmp.Or(e.branch, "main")}
	if e.branch != "" {
		env = append(env, "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME="+e.branch, "CI_API_V4_URL="+e.api, "CI_MERGE_REQUEST_PROJECT_ID=5", "CI_MERGE_REQUEST_IID=7", "COMMENT_TOKEN="+commentToken)
	}
	for _, name := range []string{"nightly-performance", "performance", "performance-comment"} {
		if job, found := jobs[name]; found && (code == 0 || job.Rules[0].When == "always") {
			_, jobCode := tm.shell(dir, strings.Join(job.Script, "\n"), env...)
			code = cmp.Or(code, jobCode)
		}
	}
	return code
}

// bisection is the line that the nightly examples give.
func (tm team) bisection() string {
	line := regexp.MustCompile(`git bisect run .*`).FindString(tm.read("../../examples/github/nightly.yml"))
	tm.expect(tm.read("../../examples/gitlab/nightly.yml"), "#   "+line+"\n")
	return line
}

// The two systems take turns at the nights, and share the store.
func TestNightsPullRequestsAndABisection(t *testing.T) {
	for _, program := range []string{"git", "gh", "curl", "jq"} {
		testbed.Program(t, program, "run `micromamba install -c conda-forge "+program+"`")
	}
	t.Parallel()
	tm := newTeam(t)
	var good string
	for night := range 5 {
		good = tm.commit("200ms")
		dir, code := tm.run([]string{"github/nightly", "gitlab/nightly"}[night%2], event{commit: good})
		verdict := tm.read(dir, "gate/verdict.md")
		if night == 0 {
			tm.expect(tm.read(dir, "gate/runs/org-a_v1/report.html"), "NO BASELINE")
			tm.expect(tm.read(dir, "summary.md"), "Performance gate: no baseline", "It takes 6 runs")
		} else {
			tm.expect(verdict, "| baseline |", good[:7])
		}
		// On a busy machine a night may really be slower.
		if failed := strings.Contains(verdict, "Performance gate: fail"); code != map[bool]int{true: 1}[failed] {
			t.Fatalf("night %d exits %d with\n%s", night, code, verdict)
		}
	}
	baseline := strings.Fields(tm.must(`ls "$STORE/runs"`, "STORE="+tm.store))[4]
	tm.must("bench tag "+baseline+" gate=pass", "BENCH_STORE="+tm.store)

	tm.must("git checkout -q -b change")
	slow, mended := tm.commit("600ms"), tm.commit("50ms")
	var pushes sync.WaitGroup
	for _, example := range []string{"github/pull-request", "gitlab/merge-request"} {
		pushes.Go(func() {
			t.Run(example, func(t *testing.T) {
				tm, api := team{t, tm.repo, tm.store, tm.env}, newCommentsAPI(t)
				for _, push := range []struct {
					commit, verdict string
					code            int
				}{{slow, "fail", 1}, {mended, "pass", 0}} {
					if _, code := tm.run(example, event{push.commit, "it's-$(false)", api.url}); code != push.code {
						t.Fatalf("a push that should %s exits %d", push.verdict, code)
					}
					tm.expect(api.only(t), "Performance gate: "+push.verdict, "`"+good[:7]+"` | `main` | `"+baseline, "`"+push.commit[:7]+"` | `it's-$(false)`")
				}
				if strings.Contains(api.only(t), slow[:7]) {
					t.Error("the comment keeps the earlier verdict")
				}
			})
		})
	}
	pushes.Wait()

	tm.must("git checkout -q main")
	tm.commit("50ms")
	culprit := tm.commit("800ms")
	bad := tm.commit("800ms")
	dir, code := tm.run("github/nightly", event{commit: bad})
	if code != 1 {
		t.Fatalf("the slow night exits %d", code)
	}
	history := tm.read(dir, "gate/history.md")
	tm.expect(history, "❌ Performance history", "Step from "+baseline, "deploy.sim.ttft: 200ms -\\> 800ms", fmt.Sprintf("`%.8s..%.8s`", good, bad))
	tm.expect(tm.read(dir, "gate/history.xml"), "<failure")
	if strings.Contains(history, slow[:8]) || strings.Count(history, "Performance history") != 1 {
		t.Errorf("want main's nights alone in\n%s", history)
	}

	tm.must("git bisect start " + bad + " " + good)
	tm.expect(tm.must(strings.Replace(tm.bisection(), "RUN_ID", baseline, 1), "BENCH_STORE="+tm.store), culprit+" is the first")
}

func TestOnlyAFailedGateIsBadInABisection(t *testing.T) {
	tm := team{T: t, env: os.Environ()}
	line := strings.TrimPrefix(tm.bisection(), "git bisect run ")
	// To git, 125 skips the commit, and anything from 128 ends the search.
	for code, want := range map[int]int{
		exitPassed: 0, exitModelFailed: 1, exitBadInput: 255, exitNotMeasured: 125, exitInconclusive: 125, exitNoBaseline: 255, exitInterrupted: 255,
	} {
		if _, got := tm.shell(".", regexp.MustCompile(`bench gate[^;]*`).ReplaceAllString(line, fmt.Sprintf("(exit %d)", code))); got != want {
			t.Errorf("exit code %d becomes %d, want %d", code, got, want)
		}
	}
}
