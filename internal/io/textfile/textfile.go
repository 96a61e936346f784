// Package textfile owns the reading of users' text files: UTF-8, or UTF-16 with a byte
// order mark, plain or gzipped. Callers get valid UTF-8 or an Error. Line endings are left as they are.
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
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/servebench/servebench/internal/failure"
)

const (
	gzipMark = "\x1f\x8b"
	// maxUnmeasuredBytes is the most text that is held before the file is known to be within its limit.
	maxUnmeasuredBytes = 64 << 20
)

const remedy = "save the file as UTF-8 text (a spreadsheet as CSV), and unpack any archive but gzip"

var (
	errNotUTF8  = errors.New("is not valid UTF-8; " + remedy)
	errNotUTF16 = errors.New("is damaged UTF-16; " + remedy)
	errNUL      = errors.New("holds a NUL byte, so it is not UTF-8 text; " + remedy)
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

// Read returns the whole file as UTF-8. It refuses more than limit bytes of text, counted after decompression.
func Read(path string, limit int64) ([]byte, error) {
	var text bytes.Buffer
	excess := "is larger than the limit of %s; check that it is the right file"
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && limit > maxUnmeasuredBytes {
		limit, excess = maxUnmeasuredBytes, "is a pipe with more than the limit of %s; save it to a file"
	}
	if limit > maxUnmeasuredBytes {
		// Measured first, so that a gzip bomb is counted and not kept.
		size, err := copyText(io.Discard, path, limit, excess)
		if err != nil {
			return nil, err
		}
		text.Grow(int(size) + bytes.MinRead)
	}
	if _, err := copyText(&text, path, limit, excess); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}

func copyText(out io.Writer, path string, limit int64, excess string) (int64, error) {
	file, err := Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	size, err := io.Copy(out, io.LimitReader(file, limit+1))
	if size > limit {
		return 0, describe(path, fmt.Errorf(excess, humanize.IBytes(uint64(limit))))
	}
	return size, err
}

// Open streams the file as UTF-8 without a byte order mark. The file may be a pipe.
func Open(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, describe(path, err)
	}
	text, err := Decode(path, file)
	if err != nil {
		file.Close()
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{text, file}, nil
}

// Decode is Open for the bytes of a file that is elsewhere.
func Decode(path string, file io.Reader) (io.Reader, error) {
	text, err := decode(file)
	if err != nil {
		return nil, describe(path, err)
	}
	return &reader{text: text, path: path}, nil
}

func decode(file io.Reader) (io.Reader, error) {
	input := bufio.NewReader(file)
	if head, _ := input.Peek(len(gzipMark)); string(head) == gzipMark {
		unpacked, err := gzip.NewReader(input)
		if err != nil {
			return nil, err
		}
		input = bufio.NewReader(unpacked)
	}
	head, err := input.Peek(1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// A file whose first byte cannot start UTF-8 is either converted from UTF-16 or refused.
	check := &validator{converted: utf8.FullRune(head) && !utf8.Valid(head)}
	return transform.NewReader(input, transform.Chain(unicode.BOMOverride(transform.Nop), check)), nil
}

// validator is encoding.UTF8Validator with the line of the fault. It also refuses what would pass for text and is
// none: NUL, and the U+FFFD that the UTF-16 decoder silently puts in place of damage.
type validator struct {
	transform.NopResetter
	converted        bool
	returns, endings int
}

func (v *validator) Transform(dst, src []byte, atEOF bool) (int, int, error) {
	n, _, err := encoding.UTF8Validator.Transform(dst, src, atEOF)
	var fault error
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		fault = errNotUTF8
	}
	if at := bytes.IndexByte(dst[:n], 0); at >= 0 {
		n, fault = at, errNUL
	}
	if at := bytes.Index(dst[:n], []byte("\uFFFD")); at >= 0 && v.converted {
		n, fault = at, errNotUTF16
	}
	v.returns += bytes.Count(dst[:n], []byte("\r"))
	v.endings += bytes.Count(dst[:n], []byte("\n"))
	if fault != nil {
		err = &Error{Line: 1 + max(v.returns, v.endings), Err: fault}
	}
	return n, n, err
}

type reader struct {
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
