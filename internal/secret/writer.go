package secret

import (
	"bytes"
	"io"
)

const longestLine = 64 << 10

// Writer passes on whole lines, so that a secret split over two writes is still found.
type Writer struct {
	secrets Set
	next    io.Writer
	pending []byte
}

// Writer returns a writer that must be flushed.
func (s Set) Writer(next io.Writer) *Writer { return &Writer{secrets: s, next: next} }

func (w *Writer) Write(data []byte) (int, error) {
	w.pending = append(w.pending, data...)
	whole := 0
	if end := bytes.LastIndexAny(data, "\r\n"); end >= 0 {
		whole = len(w.pending) - len(data) + end + 1
	}
	if len(w.pending)-whole > longestLine {
		hidden := w.secrets.Hide(string(w.pending))
		w.pending, whole = []byte(hidden), len(hidden)-w.secrets.begun(hidden)
	}
	return len(data), w.pass(whole)
}

// Flush passes on an unfinished line.
func (w *Writer) Flush() error { return w.pass(len(w.pending)) }

func (w *Writer) pass(length int) error {
	if length == 0 {
		return nil
	}
	_, err := io.WriteString(w.next, w.secrets.Hide(string(w.pending[:length])))
	w.pending = append(w.pending[:0], w.pending[length:]...)
	return err
}
