package loadgen

import (
	"sync"
	"time"
)

const (
	// backlogBytes holds about ten tokens.
	backlogBytes = 3072
	// usualSlack is how many bytes longer than its shortest a stream's usual packet may be. [DONE] with the body's end takes 25.
	usualSlack = 16
)

// packet is what one read took, and when.
type packet struct {
	size int
	read time.Time
	// stamp is the kernel's, in Unix nanoseconds, or zero.
	stamp int64
}

// backlog holds packets that were taken from the kernel, each with its own time. Waking a stream's reader
// costs more than the read, as its memory has left the CPU's cache, so it is woken once for several.
type backlog struct {
	// The packets before first, and the bytes before start, have been given out.
	first, count, start, end int
	// bytes is nil while there are no packets.
	bytes   []byte
	packets [12]packet
}

var backlogStorage = sync.Pool{New: func() any { return new([backlogBytes]byte) }}

func (b *backlog) empty() bool { return b.first == b.count }

func (b *backlog) space() []byte {
	if b.bytes == nil {
		b.bytes = backlogStorage.Get().(*[backlogBytes]byte)[:]
	}
	return b.bytes[b.end:]
}

// add takes a packet that was read into the space, and reports whether a like one would still fit.
func (b *backlog) add(p packet) (room bool) {
	b.packets[b.count] = p
	b.count, b.end = b.count+1, b.end+p.size
	return b.fits(p.size)
}

func (b *backlog) fits(size int) bool {
	return b.count < len(b.packets) && backlogBytes-b.end > size+usualSlack
}

// take gives out the oldest packet, or as much of it as fits.
func (b *backlog) take(into []byte) packet {
	oldest := &b.packets[b.first]
	taken := *oldest
	taken.size = copy(into, b.bytes[b.start:b.start+oldest.size])
	b.start += taken.size
	if oldest.size -= taken.size; oldest.size == 0 {
		b.first++
	}
	b.freeIfEmpty()
	return taken
}

func (b *backlog) freeIfEmpty() {
	if b.empty() {
		backlogStorage.Put((*[backlogBytes]byte)(b.bytes))
		b.first, b.count, b.start, b.end, b.bytes = 0, 0, 0, 0, nil
	}
}

// shortest is the size of a reply's shortest packet so far, or zero.
type shortest int

// usual reports a packet that looks like one more token. A reply's end, which a closed loop is waiting for, does not.
func (s *shortest) usual(size int) bool {
	if *s == 0 || size < int(*s) {
		*s = shortest(size)
		return false
	}
	return size < int(*s)+usualSlack
}
