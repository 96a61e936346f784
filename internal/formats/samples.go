package formats

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

// Series is one stored file of samples, chosen for export.
type Series struct {
	run    *results.Run
	name   string
	origin time.Time
	// point is zero for a stress attempt.
	point     results.Point
	allPhases bool
}

// KeepPoints narrows an opened run to the points at those batch sizes or rates; without any it keeps all.
func KeepPoints(run *results.Run, loads []float64) error {
	if len(loads) == 0 {
		return nil
	}
	record := &run.Record
	if record.HasPhases() {
		return failure.Input("%s has phases, whose requests are one series; leave out --point, and choose them by their start", run.Dir)
	}
	var held []float64
	for _, point := range allPoints(record) {
		held = append(held, point.Load())
	}
	for _, load := range loads {
		if !slices.Contains(held, load) {
			return failure.Input("%s has no point at %g; it has %g", run.Dir, load, held)
		}
	}
	unwanted := func(p results.Point) bool { return !slices.Contains(loads, p.Load()) }
	record.Latencies, record.Rates, record.Stress = slices.DeleteFunc(record.Latencies, unwanted), slices.DeleteFunc(record.Rates, unwanted), nil
	return nil
}

// ChooseSeries picks the series of a run's points, or of its stress check if it has none.
// With all it picks both, and their warm-up and cool-down too. A carried request is given once, in the series that sent it.
func ChooseSeries(run *results.Run, all bool) ([]Series, error) {
	var chosen []Series
	record := &run.Record
	points := allPoints(record)
	if len(points) == 0 && len(record.Slices) > 0 {
		return nil, failure.Input("%s is still going or was killed, so its requests cannot be exported; --format slices gives its figures so far", run.Dir)
	}
	if all || len(points) == 0 {
		// Attempts keep no origin of their own.
		origin := record.Timestamp
		if at := slices.IndexFunc(record.Stages, func(s results.Stage) bool { return s.Name == "stress" && !s.StartedAt.IsZero() }); at >= 0 {
			origin = record.Stages[at].StartedAt
		}
		for _, attempt := range record.Stress {
			chosen = append(chosen, Series{run: run, name: attempt.Series, origin: origin, allPhases: all})
		}
	}
	for _, point := range points {
		for _, window := range point.Windows {
			chosen = append(chosen, Series{run, window.Series, window.Origin, point, all})
		}
	}
	if chosen = slices.DeleteFunc(chosen, func(s Series) bool { return s.name == "" }); len(chosen) == 0 {
		return nil, failure.Input("%s has no samples of single requests; its figures can be exported as csv or json", run.Dir)
	}
	// A missing file is found before anything is written.
	for _, series := range chosen {
		for _, err := range run.Samples(series.name) {
			if err != nil {
				return nil, unreadable(err)
			}
			break
		}
	}
	return chosen, nil
}

func unreadable(err error) error { return failure.Input("cannot read the samples: %w", err) }

func (s Series) each(write func(*results.Sample) error) error {
	for sample, err := range s.run.Samples(s.name) {
		if err != nil {
			return unreadable(err)
		}
		if s.allPhases && sample.Phase != results.Carried || sample.Phase == results.Measured {
			if err := write(sample); err != nil {
				return err
			}
		}
	}
	return nil
}

// eachOutcome leaves out the requests that hung up, for a format that knows only successes and failures.
func (s Series) eachOutcome(write func(*results.Sample) error) error {
	return s.each(func(sample *results.Sample) error {
		if sample.Error == results.ClassHungUp {
			return nil
		}
		return write(sample)
	})
}

type sampleLine struct {
	SubmissionID string  `json:"submission_id"`
	Simulated    bool    `json:"simulated"`
	Imported     string  `json:"imported,omitempty"`
	Series       string  `json:"series"`
	BatchSize    int     `json:"batch_size,omitempty"`
	Rate         float64 `json:"rate,omitempty"`
	*results.Sample
}

// Samples writes a line of JSON for each request: the stored sample, after its run and point.
func Samples(w io.Writer, chosen []Series) error {
	encoder := json.NewEncoder(w)
	for _, s := range chosen {
		r := &s.run.Record
		line := sampleLine{r.SubmissionID, r.Simulated, importedFrom(r), s.name, s.point.BatchSize, s.point.Rate, nil}
		if err := s.each(func(sample *results.Sample) error {
			line.Sample = sample
			return encoder.Encode(&line)
		}); err != nil {
			return err
		}
	}
	return nil
}

// Vegeta writes a result for each request, in vegeta's JSON encoding. Each series is an attack.
func Vegeta(w io.Writer, chosen []Series) error {
	encoder := vegeta.NewJSONEncoder(w)
	for _, s := range chosen {
		r := &s.run.Record
		attack := oneLine(r.SubmissionID + " " + s.name + provenance(r))
		rank, err := s.rankByStart()
		if err != nil {
			return err
		}
		if err := s.eachOutcome(func(sample *results.Sample) error {
			result := vegeta.Result{
				Attack: attack, Seq: rank(sample.Start), Code: vegetaCode(sample), Method: "POST", URL: r.Setup.URL,
				Timestamp: s.origin.Add(duration(sample.Start)), Latency: duration(sample.Latency),
			}
			if !sample.OK() {
				result.Error = oneLine(fmt.Sprintf("%s: %s", sample.Error, sample.Detail))
			}
			return encoder.Encode(&result)
		}); err != nil {
			return err
		}
	}
	return nil
}

// rankByStart numbers the requests from zero in order of start, without which vegeta plot refuses them.
func (s Series) rankByStart() (rank func(start float64) uint64, err error) {
	var starts []float64
	err = s.eachOutcome(func(sample *results.Sample) error {
		starts = append(starts, sample.Start)
		return nil
	})
	slices.Sort(starts)
	ties := make([]uint32, len(starts)+1)
	return func(start float64) uint64 {
		first, _ := slices.BinarySearch(starts, start)
		ties[first]++
		return uint64(first) + uint64(ties[first]) - 1
	}, err
}

// vegetaCode is 0 for a failure under a status below 400, such as a broken stream, which vegeta would count as a success.
func vegetaCode(sample *results.Sample) uint16 {
	switch {
	case sample.OK():
		return uint16(max(sample.Status, 200))
	case sample.Status < 400:
		return 0
	default:
		return uint16(sample.Status)
	}
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
