// Package rows owns the file formats of datasets and traces. It tells them apart
// by content and checks every row; a fault is a textfile.Error with its line.
package rows

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/servebench/servebench/internal/textfile"
)

const (
	maxRowBytes  = 16 << 20
	maxFileBytes = 4 << 30
	maxRows      = 10_000_000
	// headBytes is how much of a file decides its format.
	headBytes = 64 << 10
)

var (
	errLongRow   = errors.New("the row is longer than the limit of 16 MiB; shorten it, or close its quotes and brackets")
	errLargeFile = errors.New("the file is larger than the limit of 4 GiB; use a part of it")
)

// open refuses a large file before reading it. The meter does so for pipes and gzip.
func open(path string) (io.ReadCloser, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxFileBytes {
		return nil, &textfile.Error{Path: path, Err: errLargeFile}
	}
	return textfile.Open(path)
}

// input is a file's text with every line ending as LF.
type input struct {
	*bufio.Reader
	path string
	raw  *meter
	// maxRows is how many rows may be taken from it.
	maxRows int
}

func newInput(path string, text io.Reader) *input {
	raw := &meter{text: text}
	return &input{Reader: bufio.NewReaderSize(raw, headBytes), path: path, raw: raw, maxRows: maxRows}
}

// endRow starts the next row's allowance of bytes. Blank lines count towards it, so that endless ones are refused.
func (in *input) endRow() { in.raw.rowStart = in.raw.total - int64(in.Buffered()) }

func (in *input) head() ([]byte, error) {
	head, err := in.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, in.fault(0, err)
	}
	if len(bytes.TrimSpace(head)) == 0 && err != nil {
		return nil, in.faultf(0, "is empty; check that it is the right file")
	}
	return head, nil
}

// fault places an error at a line, unless it has its place already.
func (in *input) fault(line int, err error) error {
	if _, placed := errors.AsType[*textfile.Error](err); placed {
		return err
	}
	return &textfile.Error{Path: in.path, Line: line, Err: err}
}

func (in *input) faultf(line int, format string, args ...any) error {
	return in.fault(line, fmt.Errorf(format, args...))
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
	if m.total-m.rowStart > maxRowBytes {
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
