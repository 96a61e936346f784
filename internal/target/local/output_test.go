package local

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/servebench/servebench/internal/secret"
)

func TestOnlyTheLastLinesAreShown(t *testing.T) {
	output := newServerOutput(nil, secret.Set{})
	for i := range 100 {
		fmt.Fprintf(output, "\x1b]0;title\a\x1b[2Kline\t%d\x1b(B\b\r\n\n\x1b[0m\n", i)
	}
	lines := strings.Split(output.explain("it died").Error(), "\n")
	if len(lines) != 16 || lines[1] != "  line 85" || lines[15] != "  line 99" {
		t.Errorf("%q", lines)
	}
}

func FuzzPlainText(f *testing.F) {
	f.Add("\x1b[31mred\x1b[0m \x1b]8;;link\x1b\\ \x9b\xff\u009b\x1b")
	f.Add(strings.Repeat("é", 400))
	f.Fuzz(func(t *testing.T, line string) {
		got := plainText(line)
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || utf8.RuneCountInString(got) > 303 {
			t.Errorf("plainText(%q) = %q", line, got)
		}
	})
}

func TestTheRootCauseIsFoundAboveItsConsequences(t *testing.T) {
	frames := strings.Repeat("  File \"engine.py\", line 1, in start\n    start()\n", 40)
	remedy := strings.Repeat("The cache is small. ", 20) + "Raise it."
	for log, want := range map[string]string{
		"WARNING [probe.py:3] ImportError: no kernels\n(Core pid=7) ERROR [core.py:9] ValueError: " + remedy + "\n" + frames +
			"RuntimeError: It did not start. See root cause above.\nAttributeError: gone\n": "it ended: ValueError: " + remedy + ";",
		"KeyError: 'tried and handled'\n" + frames + "torch.OutOfMemoryError: CUDA out of memory\n" + frames +
			"[10:00:00] Received sigquit from a child process.\nEOFError: \n": "it ended: torch.OutOfMemoryError: CUDA out of memory;",
		"llama_model_load: error loading model: bad magic\n" + frames: "it ended: error loading model: bad magic;",
		"WARNING [probe.py:3] ImportError: no kernels\n" + frames:     "it ended; its last lines",
	} {
		output := newServerOutput(nil, secret.Set{})
		fmt.Fprint(output, log)
		if got := output.explain("it ended").Error(); !strings.HasPrefix(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
