package scenarios

import (
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/timespan"
	"github.com/servebench/servebench/results"
)

// CheckLimits refuses the values of sweep.slo and sweep.limits that the run of a record would have refused.
func CheckLimits(r *results.Record, slo time.Duration, limits map[string]time.Duration) error {
	s := Default()
	s.Sweep.SLO, s.Sweep.Limits = slo, limits
	if timeout, err := timespan.Parse(strings.Trim(r.Load["sweep.timeout"], `"`)); err == nil {
		s.Sweep.Timeout = timeout
	}
	s.GenerationParams.MaxOutputTokens = r.GenerationParams.MaxOutputTokens
	// Another tool's file may not say whether it streamed.
	s.Workload.Stream = r.Workload.Stream || r.Imported != nil
	for _, class := range r.Mix {
		s.Workload.Mix = append(s.Workload.Mix, Class{Name: class.Name, Set: []Override{{Path: "workload.stream", Value: strconv.FormatBool(class.Workload.Stream)}}})
	}
	var problems Problems
	c := checker{s, &problems}
	c.limits()
	c.breakable()
	if len(problems) > 0 {
		return problems
	}
	return nil
}
