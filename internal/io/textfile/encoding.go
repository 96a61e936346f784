package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

const (
	sniffBytes    = 1024
	byteOrderMark = '\uFEFF'
)

var (
	errNotUTF8  = errors.New("is not valid UTF-8 (Windows-1252, perhaps); save the file as UTF-8")
	errNotUTF16 = errors.New("is damaged UTF-16; save the file as UTF-8")
	errUTF32    = errors.New("is UTF-32; save the file as UTF-8")
	errBinary   = errors.New("holds a NUL byte, so it is not text; save the file as UTF-8 text")
)

// A runeReader decodes the first character of src, or returns transform.ErrShortSrc.
// The decoders of x/text would replace damaged text without a word.
type runeReader func(src []byte, atEOF bool) (r rune, size int, err error)

// sniff picks the encoding from the start of a file.
func sniff(head []byte) (runeReader, error) {
	starts := func(mark string) bool { return bytes.HasPrefix(head, []byte(mark)) }
	switch {
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return nil, errUTF32
	case starts("\xff\xfe"):
		return nextUTF16(binary.LittleEndian), nil
	case starts("\xfe\xff"):
		return nextUTF16(binary.BigEndian), nil
	}
	// In UTF-16 every ASCII character has a zero byte, always on the same side.
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	switch {
	case zeros[0]+zeros[1] < len(head)/4 && utf8.Valid(head) && !bytes.ContainsFunc(head, isOddControl):
		return nextUTF8, nil // a stray NUL must not turn a short file into other characters
	case zeros[1] > 4*zeros[0] && zeros[1] > len(head)/64:
		return nextUTF16(binary.LittleEndian), nil
	case zeros[0] > 4*zeros[1] && zeros[0] > len(head)/64:
		return nextUTF16(binary.BigEndian), nil
	}
	return nextUTF8, nil
}

func isOddControl(r rune) bool { return r < ' ' && !strings.ContainsRune("\x00\t\n\r\x1b", r) }

func nextUTF8(src []byte, atEOF bool) (rune, int, error) {
	r, size := utf8.DecodeRune(src)
	switch {
	case r != utf8.RuneError || size > 1:
		return r, size, nil
	case !atEOF && !utf8.FullRune(src):
		return 0, 0, transform.ErrShortSrc
	}
	return 0, 0, errNotUTF8
}

func nextUTF16(order binary.ByteOrder) runeReader {
	return func(src []byte, atEOF bool) (rune, int, error) {
		if len(src) >= 2 {
			if r := rune(order.Uint16(src)); !utf16.IsSurrogate(r) {
				return r, 2, nil
			}
		}
		if len(src) >= 4 {
			if r := utf16.DecodeRune(rune(order.Uint16(src)), rune(order.Uint16(src[2:]))); r != utf8.RuneError {
				return r, 4, nil
			}
		} else if !atEOF {
			return 0, 0, transform.ErrShortSrc
		}
		return 0, 0, errNotUTF16
	}
}

// converter writes UTF-8 and counts lines, so that an error can name one.
type converter struct {
	next     runeReader
	newlines int
	previous rune
}

func (c *converter) Reset() { *c = converter{next: c.next} }

func (c *converter) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		r, size, err := c.next(src[read:], atEOF)
		if err == nil && r == 0 {
			err = errBinary
		}
		if err != nil {
			if !errors.Is(err, transform.ErrShortSrc) {
				err = &Error{Line: c.newlines + 1, Err: err}
			}
			return written, read, err
		}
		read += size
		if r == '\r' || r == '\n' && c.previous != '\r' {
			c.newlines++
		}
		if c.previous != 0 || r != byteOrderMark {
			c.previous = r
			written += utf8.EncodeRune(dst[written:], r)
		}
		// Only UTF-8 has characters of one byte. Most of its text is printable ASCII, which needs no look.
		if size == 1 && r >= ' ' {
			n := copy(dst[written:], src[read:read+printable(src[read:])])
			written, read = written+n, read+n
		}
	}
	return written, read, nil
}

// printable is the length of the printable ASCII that the text starts with.
func printable(text []byte) int {
	for i, b := range text {
		if b < ' ' || b >= utf8.RuneSelf {
			return i
		}
	}
	return len(text)
}
