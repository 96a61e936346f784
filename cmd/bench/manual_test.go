package main

// The manual is tested by its fenced blocks:
//
//	```console     each "$ " line runs, and what follows it must be its output
//	```sh          only parsed; its first line is "# Needs ...", and names a GPU, a cluster or a download
//	```LANG NAME   saved as the file NAME, for the page's later commands
//	```yaml        part of a scenario, whose keys must exist
//
// `make manual` renews the outputs that no longer match.

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/servebench/servebench/scenarios"
)

var fence = regexp.MustCompile("(?ms)^```(\\w*) ?(\\S*)\n(.*?)^```")

// manualPages returns each page's text by its path.
func manualPages(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	paths, _ := filepath.Glob("../../docs/*.md")
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestManualShowsRealOutput(t *testing.T) {
	// The test's own binary may have the race detector, and is then too slow for the demo.
	bin := t.TempDir()
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", bin, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	// The pages mostly wait for simulated tokens, so all run at once, whatever -parallel allows.
	var pages sync.WaitGroup
	for path, text := range manualPages(t) {
		pages.Go(func() {
			t.Run(filepath.Base(path), func(t *testing.T) {
				renewed := newManualReader(t, bin).follow(text)
				if renewed != text && !t.Failed() {
					if err := os.WriteFile(path, []byte(renewed), 0o644); err != nil {
						t.Fatal(err)
					}
				}
			})
		})
	}
	pages.Wait()
}

// A manualReader types one page's commands, in an empty folder.
type manualReader struct {
	*testing.T
	dir string
	env []string
	// addresses maps the page's address of each server to its real one.
	addresses map[string]string
	// status is the last command's exit code, until the page shows it.
	status int
}

func newManualReader(t *testing.T, bin string) *manualReader {
	dir := t.TempDir()
	return &manualReader{T: t, dir: dir, addresses: map[string]string{}, env: []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + dir,
		"HF_HUB_OFFLINE=1",
		"AWS_EC2_METADATA_DISABLED=true",
		// The demo's clock multiplies this machine's delays by eight, and other tests share the cores.
		"BENCH_MAX_CLIENT_LAG=1m",
	}}
}

// follow returns the page, with renewed outputs if BENCH_UPDATE is set.
func (r *manualReader) follow(page string) string {
	return fence.ReplaceAllStringFunc(page, func(block string) string {
		parts := fence.FindStringSubmatch(block)
		language, file, body := parts[1], parts[2], parts[3]
		if file != "" {
			if err := os.WriteFile(filepath.Join(r.dir, file), []byte(body), 0o644); err != nil {
				r.Fatal(err)
			}
		}
		if language != "console" {
			return block
		}
		renewed := "```console\n"
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(body, -1)[1:] {
			command := regexp.MustCompile(`^(.*\\\n)*.*\n`).FindString(step)
			renewed += "$ " + command + r.check(strings.TrimSpace(command), step[len(command):])
		}
		r.requireShownStatus()
		return renewed + "```"
	})
}

// check runs a command, and returns the output that the page should show.
func (r *manualReader) check(command, shown string) string {
	output := r.run(command)
	if shows(command, shown, output) {
		return shown
	}
	if os.Getenv("BENCH_UPDATE") == "" {
		r.Errorf("$ %s\nThe page shows:\n%s\nThe output is:\n%s\nIf that is intended, run `make manual`.", command, shown, output)
		return shown
	}
	// A page that shows only the end goes on doing so.
	if end, cut := strings.CutPrefix(shown, "...\n"); cut && !strings.Contains(end, "...\n") {
		lines := strings.SplitAfter(output, "\n")
		return "...\n" + strings.Join(lines[max(0, len(lines)-1-strings.Count(end, "\n")):], "")
	}
	return output
}

func (r *manualReader) requireShownStatus() {
	if r.status != 0 {
		r.Fatalf("a command exited with %d, and no `echo $?` follows it", r.status)
	}
}

// run returns the standard output. It leaves out progress, but not the message about bad input.
func (r *manualReader) run(command string) string {
	if command == "echo $?" {
		status := r.status
		r.status = 0
		return strconv.Itoa(status) + "\n"
	}
	r.requireShownStatus()
	if server, background := strings.CutSuffix(command, " &"); background {
		return r.serve(server)
	}
	command = regexp.MustCompile(`http://[\w.:]+`).ReplaceAllStringFunc(command, func(address string) string {
		if r.addresses[address] == "" {
			r.Fatalf("%s: the page started no server at %s", command, address)
		}
		return r.addresses[address]
	})
	var stderr strings.Builder
	cmd := r.shell(command)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	r.status = cmd.ProcessState.ExitCode()
	if err != nil {
		r.Logf("$ %s\n%v\n%s", command, err, &stderr)
	}
	output := string(stdout)
	if r.status == 2 {
		output += stderr.String()
	}
	for shown, actual := range r.addresses {
		output = strings.ReplaceAll(output, actual, shown)
	}
	return output
}

// serve starts a server on a free port in place of the page's, and returns the line that it prints.
func (r *manualReader) serve(command string) string {
	port := regexp.MustCompile(`--port (\d+)`).FindStringSubmatch(command)
	if port == nil {
		r.Fatalf("%s: a server needs --port", command)
	}
	cmd := r.shell("exec " + strings.Replace(command, port[0], "--port 0", 1))
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		r.Fatalf("%s did not start", command)
	}
	r.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		r.Fatalf("%s printed no address: %v", command, err)
	}
	shown := regexp.MustCompile(`\d+\n`).ReplaceAllString(line, port[1])
	r.addresses[shown] = strings.TrimSpace(line)
	return shown + "\n"
}

func (r *manualReader) shell(command string) *exec.Cmd {
	cmd := exec.CommandContext(r.Context(), "bash", "-o", "pipefail", "-c", command)
	cmd.Dir = r.dir
	cmd.Env = r.env
	return cmd
}

var (
	// repeatable matches the commands whose output holds no measurement.
	repeatable = regexp.MustCompile(`^(echo|bench (init|plan|render|rate)) `)
	// figure matches a number with its sign, marks and unit of time, a workload's hash, and a table's rule.
	figure = regexp.MustCompile(`\b[0-9a-f]{16}\b|[-+~]?\b\d[\d.,]*[?^~]*( ?m?s\b)?|---+`)
	// figures matches a masked list, such as the loads that a search chose.
	figures = regexp.MustCompile(`(# )+and #`)
	// unsteady matches what a busy machine adds to a line.
	unsteady = regexp.MustCompile(` \(unsteady\)|, but the server was unsteady[^.]*| (ok|unsteady|\d+ warnings?)$`)
)

// shows reports whether a page shows a command's output. A line "..." stands for any lines. Where there are
// measurements, they are masked, and the output may have further lines, since noise earns remarks.
func shows(command, shown, output string) bool {
	if repeatable.MatchString(command) || shown == "" {
		return shown == output
	}
	mask := func(line string) string {
		line = unsteady.ReplaceAllString(strings.TrimSpace(line), "")
		line = strings.Join(strings.Fields(figure.ReplaceAllString(line, "#")), " ")
		return figures.ReplaceAllString(line, "#")
	}
	var wanted []string
	for line := range strings.Lines(strings.ReplaceAll(shown, "...\n", "")) {
		wanted = append(wanted, mask(line))
	}
	// A search decides how many rows its table has.
	wanted = slices.Compact(wanted)
	for line := range strings.Lines(output) {
		if len(wanted) > 0 && mask(line) == wanted[0] {
			wanted = wanted[1:]
		}
	}
	return len(wanted) == 0
}

func TestManualComparisonNoticesWrongOutput(t *testing.T) {
	const output = "Batch  Mean\n    2  417 ms\nA remark.\nIt serves 9.15 requests/s.\n"
	for _, c := range []struct {
		command, shown string
		want           bool
	}{
		{"bench sweep", "Batch Mean\n2 1.2 s\nIt serves 10.2 requests/s.\n", true},
		{"bench sweep", "...\nIt serves 9 requests/s.\n", true},
		{"bench sweep", "Batch Median\n", false},
		{"bench sweep", "It serves 9 tokens/s.\n", false},
		{"bench sweep", "A remark.\nBatch Mean\n", false},
		{"bench sweep", "", false},
		{"bench plan x", output, true},
		{"bench plan x", strings.Replace(output, "417", "418", 1), false},
	} {
		if got := shows(c.command, c.shown, output); got != c.want {
			t.Errorf("%s with %q: got %t", c.command, c.shown, got)
		}
	}
}

func TestManualBlocksThatDoNotRunAreValid(t *testing.T) {
	needs := regexp.MustCompile(`^# Needs .*(GPU|cluster|download)`)
	for path, text := range manualPages(t) {
		for _, block := range fence.FindAllStringSubmatch(text, -1) {
			language, file, body := block[1], block[2], block[3]
			if language == "yaml" && file == "" {
				checkKeys(t, path, body)
			}
			if language == "console" {
				continue
			}
			for line := range strings.Lines(strings.ReplaceAll(body, "\\\n", "")) {
				if !strings.HasPrefix(line, "bench ") {
					continue
				}
				if language != "sh" || !needs.MatchString(body) {
					t.Errorf("%s: %s is in no console block, and its block does not say what it needs", path, line)
				}
				if err := parses(strings.TrimSpace(regexp.MustCompile(` # .*`).ReplaceAllString(line, ""))); err != nil {
					t.Errorf("%s: %s: %v", path, line, err)
				}
			}
		}
	}
}

func checkKeys(t *testing.T, page, part string) {
	path := filepath.Join(t.TempDir(), "part.yaml")
	if err := os.WriteFile(path, []byte(part), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := scenarios.Load(path)
	problems, _ := errors.AsType[scenarios.Problems](err)
	for _, p := range problems {
		if strings.Contains(p.Message, "unknown key") {
			t.Errorf("%s: %s: %s", page, p.Path, p.Message)
		}
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	for path, text := range manualPages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			page, _ := os.ReadFile(target)
			heading := regexp.MustCompile(`(?im)^#+ \W*` + strings.ReplaceAll(link[2], "-", `\W+`) + `\W*$`)
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.Match(page) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(path), link[0])
			}
		}
	}
}
