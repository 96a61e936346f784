package progress

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// pace leaves out what was done before its first call, such as the stored part of a resumed download.
type pace struct {
	started time.Time
	initial int64
}

// timeLeft is zero while it is unknown.
func (p *pace) timeLeft(done, total int64) time.Duration {
	if p.started.IsZero() {
		p.started, p.initial = time.Now(), done
	}
	if done <= p.initial {
		return 0
	}
	return time.Duration(float64(time.Since(p.started)) * float64(total-done) / float64(done-p.initial))
}

// Bytes returns what shows the progress of one transfer.
func (r *Reporter) Bytes() func(done, total int64) {
	var pace pace
	return func(done, total int64) {
		r.Status(pace.timeLeft(done, total), humanize.Bytes(uint64(done))+" of "+humanize.Bytes(uint64(total)))
	}
}

// Count returns what shows the progress through a number of things.
func (r *Reporter) Count() func(done, total int, what string) {
	var pace pace
	return func(done, total int, what string) {
		r.Status(pace.timeLeft(int64(done), int64(total)), fmt.Sprintf("%d of %d %s", done, total, what))
	}
}
