package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/montanaflynn/stats"
)

// sheet prints figures as they come, and remembers what fell short.
type sheet struct {
	out    io.Writer
	faults []string
}

func (s *sheet) printf(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *sheet) figure(name, value string) { s.printf("  %-30s %s", name, value) }

func (s *sheet) judge(name, value, target string, met bool) {
	verdict := "met"
	if !met {
		verdict, s.faults = "MISSED", append(s.faults, name)
	}
	s.printf("  %-30s %-22s target: %-20s %s", name, value, target, verdict)
}

func (s *sheet) fail(name string, err error) {
	s.figure(name, "FAILED: "+err.Error())
	s.faults = append(s.faults, name)
}

func (s *sheet) verdict() error {
	if len(s.faults) > 0 {
		return fmt.Errorf("missed or failed: %s", strings.Join(s.faults, "; "))
	}
	return nil
}

// median is NaN for no values, which meets no target.
func median(values []float64) float64 {
	middle, _ := stats.Median(values)
	return middle
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
