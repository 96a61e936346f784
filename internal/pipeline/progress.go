package pipeline

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// checkpointPeriod is how often a long scoring saves the record, which a Job also sends home.
const checkpointPeriod = 30 * time.Second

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

func (j *job) byteProgress() func(done, total int64) {
	var pace pace
	return func(done, total int64) {
		j.report(humanize.Bytes(uint64(done))+" of "+humanize.Bytes(uint64(total)), pace.timeLeft(done, total))
	}
}

func (j *job) countingProgress(done, total int) {
	j.report(fmt.Sprintf("counting tokens, %d of %d prompts", done, total), 0)
}

// scoringProgress also saves the record now and then.
func (j *job) scoringProgress() func(done, total int, what string) error {
	var pace pace
	saved := time.Now()
	return func(done, total int, what string) error {
		j.report(fmt.Sprintf("%d of %d %s", done, total, what), pace.timeLeft(int64(done), int64(total)))
		if time.Since(saved) < checkpointPeriod {
			return nil
		}
		saved = time.Now()
		return j.save()
	}
}
