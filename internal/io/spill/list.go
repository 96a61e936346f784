// Package spill holds lists of any length in a fixed amount of memory. What does not fit goes to a temporary
// file without a name, which the system frees when the list is collected or the process ends.
package spill

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"unsafe"
)

// HeldBytes is how much of a list stays in memory. A sort takes four times as much. Only tests change it.
var HeldBytes = 256 << 10

// List grows at its end. T must hold no pointers, since its bytes are stored as they are. The zero List is empty.
// Where no file can be written, a list stays in memory and loses nothing. Whoever reads one defers Recover.
type List[T any] struct {
	// file has the first stored values, and held the rest.
	file   *os.File
	stored int
	held   []T
	// retryAt is the length of held at which to write again after a failure.
	retryAt int
}

// Of returns a list that owns the values.
func Of[T any](values []T) *List[T] { return &List[T]{held: values} }

// Len is the number of values.
func (l *List[T]) Len() int { return l.stored + len(l.held) }

// Append adds a value at the end.
func (l *List[T]) Append(value T) {
	if len(l.held)*sizeOf[T]() >= HeldBytes && len(l.held) >= l.retryAt {
		l.store()
	}
	l.held = append(l.held, value)
}

func (l *List[T]) store() {
	var err error
	if l.file == nil {
		l.file, err = createFile()
	}
	if err == nil {
		_, err = l.file.WriteAt(bytesOf(l.held), l.offset(l.stored))
	}
	if err != nil {
		l.retryAt = 2 * len(l.held)
		return
	}
	l.stored += len(l.held)
	l.held = l.held[:0]
	if l.retryAt > 0 {
		l.held, l.retryAt = nil, 0
	}
}

// Truncate keeps the first values.
func (l *List[T]) Truncate(length int) {
	l.stored = min(l.stored, length)
	l.held = l.held[:length-l.stored]
}

// Clear empties the list, and frees its file sooner than the collector would.
func (l *List[T]) Clear() {
	if l.file != nil {
		_ = l.file.Close()
	}
	*l = List[T]{}
}

// At returns the value at an index.
func (l *List[T]) At(index int) T {
	if index >= l.stored {
		return l.held[index-l.stored]
	}
	return l.read(index, index+1, make([]T, 1))[0]
}

// All yields the values in order.
func (l *List[T]) All() iter.Seq[T] { return l.Range(0, l.Len()) }

// Range yields the values from one index up to another.
func (l *List[T]) Range(from, to int) iter.Seq[T] {
	return func(yield func(T) bool) {
		for c := l.cursor(from, to); c.refill(); {
			for _, value := range c.ready {
				if !yield(value) {
					return
				}
			}
		}
	}
}

// cursor reads a range a block at a time.
type cursor[T any] struct {
	list          *List[T]
	next, to      int
	buffer, ready []T
}

func (l *List[T]) cursor(from, to int) *cursor[T] {
	inFile := max(min(to, l.stored)-from, 0)
	return &cursor[T]{list: l, next: from, to: to, buffer: make([]T, min(inFile, fitting[T](HeldBytes/16)))}
}

// refill replaces what is ready, and is false at the end.
func (c *cursor[T]) refill() bool {
	if c.next >= c.to {
		return false
	}
	c.ready = c.list.read(c.next, c.to, c.buffer)
	c.next += len(c.ready)
	return true
}

// read returns the first values of a range: in the buffer, unless they are in memory.
func (l *List[T]) read(from, to int, buffer []T) []T {
	if from >= l.stored {
		return slices.Clip(l.held[from-l.stored : to-l.stored])
	}
	buffer = buffer[:min(len(buffer), min(to, l.stored)-from)]
	if _, err := l.file.ReadAt(bytesOf(buffer), l.offset(from)); err != nil {
		panic(readError{fmt.Errorf("%w: %w; check the disk, or set TMPDIR to another folder", ErrUnreadable, err)})
	}
	return buffer
}

func (l *List[T]) offset(index int) int64 { return int64(index) * int64(sizeOf[T]()) }

func sizeOf[T any]() int {
	var value T
	return int(unsafe.Sizeof(value))
}

// fitting is how many values fit in so many bytes, and at least one.
func fitting[T any](bytes int) int { return max(bytes/sizeOf[T](), 1) }

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*sizeOf[T]())
}
