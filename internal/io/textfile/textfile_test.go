package textfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/servebench/servebench/internal/failure"
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	w.Close()
	return packed.String()
}

func inUTF16(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	// Long enough for characters to straddle buffers.
	for _, want := range []string{"", "a", "Привет, дорогой читатель\n", strings.Repeat("name: café 一 😀\r\n", 2000)} {
		for name, content := range map[string]string{
			"UTF-8":         want,
			"UTF-8, mark":   "\uFEFF" + want,
			"UTF-16LE mark": inUTF16(want, unicode.LittleEndian, unicode.UseBOM),
			"UTF-16BE mark": inUTF16(want, unicode.BigEndian, unicode.UseBOM),
		} {
			for _, content := range []string{content, gzipped(content)} {
				if got, err := Read(save(t, content), int64(len(want))); err != nil || string(got) != want {
					t.Errorf("%s: got %.40q, %v", name, got, err)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	packed := gzipped("a: 1\n")
	for content, want := range map[string]string{
		"a\nb\ncaf\xe9\n":                    "input:3: is not valid UTF-8",
		strings.Repeat("a\n", 9000) + "\xe4": "input:9001: is not valid UTF-8",
		"\xff\xfea\x00\n\x00\x00\xd8b\x00":   "input:2: is damaged UTF-16",
		"\xff\xfea\x00b":                     "input:1: is damaged UTF-16",
		"\xff\xfe\x00\x00a\x00\x00\x00":      "input:1: holds a NUL byte",
		"GGUF\x03\x00\x00\x00\x00":           "input:1: holds a NUL byte",
		"prompt\nName a café.\x00\nTell.\n":  "input:2: holds a NUL byte",
		"a\rb\r\ncaf\xe9\r":                  "input:3: is not valid UTF-8",
		"PK\x03\x04\x14\x00":                 "input:1: holds a NUL byte",
		"a\x00b\x00":                         "input:1: holds a NUL byte",
		"\xef\xbb\xbfa\ncaf\xe9":             "input:2: is not valid UTF-8",
		gzipped(packed):                      "input:1: is not valid UTF-8",
		packed[:len(packed)-3]:               "input: the gzip data is damaged",
		gzipped(strings.Repeat("a", 2<<20)):  "input: is larger than the limit of 1.0 MiB",
	} {
		_, err := Read(save(t, content), 1<<20)
		if !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := Open(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if _, err := Open(t.TempDir()); !errors.Is(err, failure.ErrInput) {
		t.Errorf("a folder gave %v", err)
	}
}

func TestALargeFileIsMeasuredAndThenRead(t *testing.T) {
	want := strings.Repeat("café \uFFFD\n", maxUnmeasuredBytes/10+1)
	path := save(t, want)
	if got, err := Read(path, int64(len(want))); err != nil || string(got) != want {
		t.Errorf("got %.40q, %v", got, err)
	}
	if _, err := Read(path, int64(len(want)-1)); err == nil || !strings.Contains(err.Error(), "larger than the limit of 64 MiB") {
		t.Errorf("one byte past the limit gave %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"a: é\n", "\xff\xfe=\xd8\x00\xde", gzipped("a"), "\xe9"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		var got []byte
		text, err := decode(iotest.OneByteReader(strings.NewReader(content)))
		if err == nil {
			got, err = io.ReadAll(text)
		}
		if !utf8.Valid(got) {
			t.Errorf("invalid UTF-8 came out: %q", got)
		}
		if utf8.ValidString(content) && !strings.ContainsAny(content, "\x00\uFEFF") && (err != nil || string(got) != content) {
			t.Errorf("clean text became %q, %v", got, err)
		}
	})
}
