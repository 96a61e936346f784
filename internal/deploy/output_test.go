package deploy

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
