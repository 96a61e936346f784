package results

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/timespan"
)

// ArrivalPhases is the Arrival of the point that covers all phases of a run.
const ArrivalPhases = "phases"

// LoadPhase is one load that is held for a time: a batch size, or else arrivals whose rate moves evenly from From to Rate.
type LoadPhase struct {
	BatchSize  int
	From, Rate float64
	Duration   time.Duration
}

var phaseSyntax = regexp.MustCompile(`^(?:(\d{1,9})|(?:(\d*\.?\d+)(?:/s)?\.\.)?(\d*\.?\d+)/s):(.+)$`)

// ParsePhase reads a rate such as 2/s:1m, a ramp such as 20/s..2/s:5m, or a batch size such as 8:30s.
func ParsePhase(text string) (phase LoadPhase, err error) {
	parts := phaseSyntax.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(text), "")))
	if parts == nil {
		return phase, fmt.Errorf("%.60q is not a phase; write a rate as 2/s:1m, a ramp as 20/s..2/s:5m, or a batch size as 8:30s", text)
	}
	if phase.Duration, err = timespan.Parse(parts[4]); err != nil {
		return phase, fmt.Errorf("the time after the colon %w", err)
	}
	phase.BatchSize, _ = strconv.Atoi(parts[1])
	phase.Rate, _ = strconv.ParseFloat(parts[3], 64)
	if phase.From = phase.Rate; parts[2] != "" {
		phase.From, _ = strconv.ParseFloat(parts[2], 64)
	}
	switch {
	case phase.Duration <= 0:
		return phase, fmt.Errorf("%.60q takes no time; give it a duration above 0", text)
	case parts[1] != "" && phase.BatchSize == 0:
		return phase, errors.New("a batch size is at least 1; for a pause, write 0/s")
	}
	return phase, nil
}

// String is the one spelling that ParsePhase reads back.
func (p LoadPhase) String() string {
	rate := func(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) + "/s" }
	switch {
	case p.BatchSize > 0:
		return fmt.Sprintf("%d:%v", p.BatchSize, p.Duration)
	case p.From != p.Rate:
		return fmt.Sprintf("%s..%s:%v", rate(p.From), rate(p.Rate), p.Duration)
	}
	return fmt.Sprintf("%s:%v", rate(p.Rate), p.Duration)
}

// MeanRate is zero for a batch size.
func (p LoadPhase) MeanRate() float64 { return (p.From + p.Rate) / 2 }

// LoadPhases follow each other with no pause.
type LoadPhases []LoadPhase

// Duration is that of all.
func (phases LoadPhases) Duration() (total time.Duration) {
	for _, phase := range phases {
		total += phase.Duration
	}
	return total
}

// LargestBatch is zero if all are rates.
func (phases LoadPhases) LargestBatch() (largest int) {
	for _, phase := range phases {
		largest = max(largest, phase.BatchSize)
	}
	return largest
}

// SliceLimit is how many slices a record holds, which keeps it well below the size that Open reads. Each class of a mix adds to a slice.
func SliceLimit(classes int) int { return min(10_000, 18_000/(1+classes)) }

// DefaultSlice is a round length that gives about a hundred slices, two in the shortest phase, and one a minute, as far as a limit on their number allows.
func (phases LoadPhases) DefaultSlice(limit int) time.Duration {
	total := phases.Duration()
	wanted := min(total/60, time.Minute)
	for _, phase := range phases {
		wanted = min(wanted, max(phase.Duration/2, total/1500))
	}
	slice := time.Second
	for _, seconds := range []time.Duration{2, 5, 10, 15, 30, 60} {
		if seconds*time.Second <= wanted {
			slice = seconds * time.Second
		}
	}
	for int(total/slice) >= limit {
		slice *= 2
	}
	return slice
}
