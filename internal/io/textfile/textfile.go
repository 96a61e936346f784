// Package textfile owns the reading of users' text files. Whatever an editor or
// a shell saved (UTF-8 or UTF-16, a byte order mark or none, gzip), callers get
// valid UTF-8 or an Error. Line endings are left as they are.
package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/transform"

	"github.com/servebench/servebench/internal/failure"
)

// Error says why a file cannot be read as text. It is marked as bad input.
type Error struct {
	Path string
	// Line is 0 when the whole file is at fault.
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line > 0 {
		return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Err)
	}
	return fmt.Sprintf("%s: %v", e.Path, e.Err)
}

func (e *Error) Unwrap() []error { return []error{e.Err, failure.ErrInput} }

// Open streams the file as UTF-8 without a byte order mark. The file may be a pipe.
func Open(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, describe(path, err)
	}
	text, err := decode(file)
	if err != nil {
		file.Close()
		return nil, describe(path, err)
	}
	return &reader{Closer: file, text: text, path: path}, nil
}

func decode(file io.Reader) (io.Reader, error) {
	input := bufio.NewReader(file)
	head, err := peek(input)
	if err == nil && bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		var unpacked *gzip.Reader
		if unpacked, err = gzip.NewReader(input); err == nil {
			input = bufio.NewReader(unpacked)
			head, err = peek(input)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := refuseOtherFormat(head); err != nil {
		return nil, err
	}
	next, err := sniff(head)
	if err != nil {
		return nil, err
	}
	return transform.NewReader(input, &converter{next: next}), nil
}

func peek(input *bufio.Reader) ([]byte, error) {
	head, err := input.Peek(sniffBytes)
	if errors.Is(err, io.EOF) {
		return head, nil
	}
	return head, err
}

type reader struct {
	io.Closer
	text io.Reader
	path string
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.text.Read(p)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, describe(r.path, err)
}

func describe(path string, err error) error {
	if located, ok := errors.AsType[*Error](err); ok {
		return &Error{Path: path, Line: located.Line, Err: located.Err}
	}
	if system, ok := errors.AsType[*fs.PathError](err); ok {
		return &Error{Path: path, Err: system.Err}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) {
		// Not wrapped: a caller must not take it for the end of a short file.
		err = errors.New("the gzip data is damaged or cut short; copy or compress the file again")
	}
	return &Error{Path: path, Err: err}
}
