package rows

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile/records"
)

func save(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// savedForms gives a file as editors and shells save it.
func savedForms(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	w.Close()
	return map[string]string{
		"clean": text, "BOM": "\uFEFF" + text, "CRLF": crlf, "CR": strings.ReplaceAll(text, "\n", "\r"), "UTF-16": wide,
		"gzip": packed.String(), "no last newline": strings.TrimSuffix(text, "\n"),
		"blank lines": "\n" + strings.ReplaceAll(text, "\n", "\n\n"),
	}
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want bad input with %q", err, want)
	}
}

// endless repeats a text for ever, and counts what is read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.read+i)%len(e.text)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestEndlessRowsAreRefusedAtTheLimit(t *testing.T) {
	for _, c := range []struct{ start, rest, want string }{
		{"one\n", "a", "f:2: the row is longer than the limit of 16 MiB"},
		{"one\n", strings.Repeat(" ", 99) + "\n", "longer than the limit of 16 MiB"},
		{"{\"prompt\": \"a\"}\n{\"prompt\": \"", "a", "f:2: the row is longer"},
		{"id,prompt\n1,a\n2,\"", "a", "f:3: the row is longer"},
		{`{"prompt": "a", "x": `, "[", "f:1: the row nests deeper than the limit of 64"},
		{`{"messages": [`, "{},", "f:1: the row has more than the limit of 100000 objects"},
		{"id,prompt\n", ",", "f:2: the row has more than the limit of 1000000 separators"},
	} {
		rest := &endless{text: c.rest}
		_, err := readDataset(records.NewInput("f", io.MultiReader(strings.NewReader(c.start), rest)), func(Conversation) {})
		if wantRefusal(t, err, c.want); rest.read > 17<<20 {
			t.Errorf("%q: read %d bytes", c.start, rest.read)
		}
	}
}

func TestRowCountsAreLimited(t *testing.T) {
	limited := func(start, rest string) *records.Input {
		in := records.NewInput("f", io.MultiReader(strings.NewReader(start), &endless{text: rest}))
		in.MaxRows = 5
		return in
	}
	_, err := readDataset(limited("", "a\n"), func(Conversation) {})
	wantRefusal(t, err, "f:6: the dataset has more than the limit of 5 rows")
	_, err = readTrace(limited(burstHeader, "1,m,2,3\n"), TraceOptions{})
	wantRefusal(t, err, "f:7: the trace has more than the limit of 5 rows")
}

func TestALargeFileIsRefusedUnread(t *testing.T) {
	path := save(t, "large.txt", "")
	if err := os.Truncate(path, 4<<30+1); err != nil {
		t.Skip("no sparse files here:", err)
	}
	_, err := ReadDataset(path, "", func(Conversation) {})
	wantRefusal(t, err, "large.txt: the file is larger than the limit of 4 GiB")
}
