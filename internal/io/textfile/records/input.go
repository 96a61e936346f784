// Package records splits a user's CSV, JSON or Parquet file into rows, within limits of size. It
// gives them no meaning; a fault is a textfile.Error with its line.
package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/io/textfile"
)

const (
	// MaxRowBytes bounds the text of one row.
	MaxRowBytes  = 16 << 20
	maxFileBytes = 4 << 30
	maxRows      = 10_000_000
	// headBytes is how much of a file decides its format.
	headBytes = 64 << 10
)

var (
	errLongRow   = errors.New("the row is longer than the limit of 16 MiB; shorten it, or close its quotes and brackets")
	errLargeFile = errors.New("the file is larger than the limit of 4 GiB; use a part of it")
)

// Open refuses a large file before reading it. The meter does so for pipes and gzip.
func Open(path string) (io.ReadCloser, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxFileBytes {
		return nil, &textfile.Error{Path: path, Err: errLargeFile}
	} else if err == nil && info.Mode().IsRegular() {
		if lines := openParquet(path, info.Size()); lines != nil {
			return lines, nil
		}
	}
	return textfile.Open(path)
}

// Input is a file's text with every line ending as LF.
type Input struct {
	*bufio.Reader
	Path string
	raw  *meter
	// MaxRows is how many rows may be taken from it.
	MaxRows int
	// Column is the one that the user named, if any.
	Column string
	// Pooled says that its texts are to be embedded or ranked.
	Pooled bool
}

// NewInput reads text that came from the path.
func NewInput(path string, text io.Reader) *Input {
	raw := &meter{text: text}
	return &Input{Reader: bufio.NewReaderSize(raw, headBytes), Path: path, raw: raw, MaxRows: maxRows}
}

// Extension is that of the file's name, in lower case and without any .gz.
func (in *Input) Extension() string {
	return filepath.Ext(strings.TrimSuffix(strings.ToLower(in.Path), ".gz"))
}

// EndRow starts the next row's allowance of bytes. Blank lines count towards it, so that endless ones are refused.
func (in *Input) EndRow() { in.raw.rowStart = in.raw.total - int64(in.Buffered()) }

// Head returns the start of the text without consuming it, and refuses an empty file.
func (in *Input) Head() ([]byte, error) {
	head, err := in.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, in.Fault(0, err)
	}
	if len(bytes.TrimSpace(head)) == 0 && err != nil {
		return nil, in.Faultf(0, "is empty; check that it is the right file")
	}
	// These would pass for a prompt a line.
	if bytes.HasPrefix(head, []byte("version https://git-lfs.")) {
		return nil, in.Faultf(0, "is a Git LFS pointer and not the file itself; run git lfs pull")
	}
	if bytes.HasPrefix(head, []byte(`{\rtf1`)) {
		return nil, in.Faultf(0, "is rich text; save it as plain text")
	}
	return head, nil
}

// Fault places an error at a line, unless it has its place already.
func (in *Input) Fault(line int, err error) error {
	if _, placed := errors.AsType[*textfile.Error](err); placed {
		return err
	}
	return &textfile.Error{Path: in.Path, Line: line, Err: err}
}

// Faultf makes an error at a line.
func (in *Input) Faultf(line int, format string, args ...any) error {
	return in.Fault(line, fmt.Errorf(format, args...))
}

// meter enforces the limits of size, and turns CRLF and CR into LF.
type meter struct {
	text            io.Reader
	total, rowStart int64
	afterCR         bool
}

func (m *meter) Read(p []byte) (int, error) {
	if m.total > maxFileBytes {
		return 0, errLargeFile
	}
	if m.total-m.rowStart > MaxRowBytes {
		return 0, errLongRow
	}
	n, err := m.text.Read(p)
	if m.afterCR || bytes.IndexByte(p[:n], '\r') >= 0 {
		kept := p[:0]
		for _, b := range p[:n] {
			if b == '\r' {
				kept = append(kept, '\n')
			} else if b != '\n' || !m.afterCR {
				kept = append(kept, b)
			}
			m.afterCR = b == '\r'
		}
		n = len(kept)
	}
	m.total += int64(n)
	return n, err
}

// EachLine visits the lines that are not blank, trimmed, each as a row.
func (in *Input) EachLine(visit func(text string, line int) error) error {
	for line := 1; ; line++ {
		text, err := in.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return in.Fault(line, err)
		}
		if text = strings.TrimSpace(text); text != "" {
			if err := visit(text, line); err != nil {
				return err
			}
			in.EndRow()
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
	}
}
