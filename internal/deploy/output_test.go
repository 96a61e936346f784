package deploy

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestSecretsAreHiddenHoweverTheOutputIsCut(t *testing.T) {
	for _, padding := range []int{0, maxLineBytes - 4, maxLineBytes + 4} {
		for _, size := range []int{1, 7, 4096} {
			var log bytes.Buffer
			output := &serverOutput{log: &log, secrets: secrets{"sk-123456"}}
			before := strings.Repeat(".", padding)
			for chunk := range slices.Chunk([]byte(before+"sk-123456\nand sk-123456"), size) {
				_, _ = output.Write(chunk)
			}
			output.flush()
			if log.String() != before+"[hidden]\nand [hidden]" {
				t.Errorf("padding %d, chunks of %d: %q", padding, size, strings.TrimLeft(log.String(), "."))
			}
		}
	}
}

func TestOnlyTheLastLinesAreShown(t *testing.T) {
	output := &serverOutput{}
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
