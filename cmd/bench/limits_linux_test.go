package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func repeating(start, text string) io.Reader {
	return io.MultiReader(strings.NewReader(start), endless(strings.Repeat(text, 1000)))
}

// gzipBomb unpacks to 2 GiB of spaces.
func gzipBomb() string {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, _ = w.Write(bytes.Repeat([]byte(" "), 1<<20))
	w.Close()
	return strings.Repeat(member.String(), 2048)
}

func aliasBomb() string {
	text := "x-0: &a0 [a]\n"
	for i := range 9 {
		text += fmt.Sprintf("x-%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	return text
}

func TestInputsPastALimitAreRefusedUnderAMemoryCap(t *testing.T) {
	if _, err := exec.LookPath("prlimit"); err != nil {
		t.Skip("needs prlimit: apt-get install util-linux")
	}
	// The race detector maps terabytes and reads a gigabyte in minutes.
	build, _ := debug.ReadBuildInfo()
	race := slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	dir := t.TempDir()
	for name, content := range map[string]string{
		"m.yaml": "model: m-7B\ndeploy: {target: sim}\n", "bomb.gz": gzipBomb(), "aliases.yaml": aliasBomb(),
		"deep.json": `{"a":` + strings.Repeat("[", 100_000),
		"wide.json": `{"format": 1, "latencies": [` + strings.Repeat("{},", 1_000_000) + "{}]}",
		"many.json": `{"metadata": {}, "benchmarks": [` + strings.Repeat("{},", 100_000) + "{}]}",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const set, billion = "render m.yaml --prompts 1 --set ", "=1000000000"
	variants := make([]string, 257)
	for i := range variants {
		variants[i] = fmt.Sprint("v", i)
	}
	for _, c := range []struct {
		args, want string
		stdin      io.Reader
		long       bool
	}{
		{args: "plan aliases.yaml", want: "once its aliases are expanded"},
		{args: "plan deep.json", want: "max depth"},
		{args: "plan bomb.gz", want: "limit of 1.0 MiB"},
		{args: "plan /dev/stdin", stdin: repeating("", "#\n"), want: "limit of 1.0 MiB"},
		{args: "show /dev/zero", want: "NUL byte"},
		{args: "show deep.json", want: "limit of 100 levels"},
		{args: "show wide.json", want: "limit of 100000 items"},
		{args: "show bomb.gz", want: "limit of 64 MiB", long: true},
		{args: "import deep.json", want: "limit of 100 levels"},
		{args: "import wide.json", want: "limit of 1000000 items"},
		{args: "import many.json", want: "limit of 1000 benchmarks"},
		{args: "import bomb.gz", want: "limit of 1.0 GiB", long: true},
		{args: "import /dev/stdin", stdin: repeating("", "a"), want: "pipe with more than the limit of 64 MiB", long: true},
		{args: "rate /dev/stdin", stdin: repeating("a,b,winner\n", "a"), want: "limit of 16 MiB", long: true},
		{args: set + "workload.dataset=bomb.gz", want: "limit of 16 MiB", long: true},
		{args: set + "workload.dataset=/dev/stdin", stdin: repeating("id,prompt\n", ","), want: "limit of 1000000 separators"},
		{args: set + "workload.dataset=/dev/stdin", stdin: repeating(`{"messages": [`, "{},"), want: "limit of 100000 objects"},
		{args: set + "workload.trace=/dev/zero", want: "NUL byte"},
		{args: set + "sweep.batch_sizes" + billion, want: "from 1 to 100000,"},
		{args: set + "sweep.rates" + billion, want: "from 0.001 to"},
		{args: set + "sweep.requests" + billion, want: "from 1 to 100000000,"},
		{args: set + "sweep.repeats" + billion, want: "from 1 to 1000,"},
		{args: set + "sweep.duration" + billion, want: "at most a year"},
		{args: set + "generation_params.best_of" + billion, want: "from 1 to 1024,"},
		{args: set + "generation_params.max_input_tokens" + billion, want: "from 1 to 10000000,"},
		{args: set + "generation_params.max_input_tokens=100000 --set sweep.batch_sizes=100000", want: "limit of 500000000 tokens"},
		{args: set + "sweep.rates=" + strings.Repeat("1,", 1000) + "1", want: "limit of 1000 rates"},
		{args: set + "variants={" + strings.Join(variants, ",") + "}", want: "limit of 256"},
		{args: set + "gate.require=latency_p90@1000000000<1", want: "limit of 100000"},
	} {
		args := append([]string{"prlimit", "--data=536870912", "bench"}, strings.Fields(c.args)...)
		if race && c.long {
			continue
		} else if race {
			args = args[2:]
		}
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir, cmd.Stdin = dir, c.stdin
		cmd.Env = append(os.Environ(), "HOME="+dir, "HF_HUB_OFFLINE=1", "GORACE=atexit_sleep_ms=0", "GOMAXPROCS=2")
		output, err := cmd.CombinedOutput()
		cancel()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(output), c.want) {
			t.Errorf("bench %.100s: %v, want exit code 2 and %q in:\n%.500s", c.args, err, c.want, output)
		}
	}
}
