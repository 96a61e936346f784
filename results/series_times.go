package results

import (
	"bufio"
	"bytes"
	"fmt"
	"iter"
	"os"

	"github.com/buger/jsonparser"

	"github.com/servebench/servebench/internal/io/runpath"
)

// maxSampleBytes holds the gaps of several million tokens.
const maxSampleBytes = 64 << 20

// SampleTime is the part of a Sample that places it on a timeline.
type SampleTime struct {
	Phase          Phase
	Start, Latency float64
	Failed         bool
}

// SampleTimes is Samples for a caller that needs no more than a SampleTime, and is many times as fast.
// A request that the run cancelled is left out, since it says nothing of the server, and so is a Carried copy.
func (r *Run) SampleTimes(series string) iter.Seq2[SampleTime, error] {
	return func(yield func(SampleTime, error) bool) {
		path, err := runpath.Samples(r.Dir, series)
		if err != nil {
			yield(SampleTime{}, err)
			return
		}
		file, err := os.Open(path)
		if err != nil {
			yield(SampleTime{}, err)
			return
		}
		defer file.Close()
		lines := bufio.NewScanner(file)
		lines.Buffer(make([]byte, 256<<10), maxSampleBytes)
		line := 1
		for ; lines.Scan(); line++ {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			sample, cancelled, err := parseSampleTime(lines.Bytes())
			if err != nil {
				yield(SampleTime{}, fmt.Errorf("%s:%d: %w", file.Name(), line, err))
				return
			}
			if !cancelled && sample.Phase != Carried && !yield(sample, nil) {
				return
			}
		}
		if err := lines.Err(); err != nil {
			yield(SampleTime{}, fmt.Errorf("%s:%d: %w", file.Name(), line, err))
		}
	}
}

func parseSampleTime(line []byte) (sample SampleTime, cancelled bool, err error) {
	// The gaps are most of a line, and its end. Quotes inside a string are escaped, so no text matches.
	if at := bytes.Index(line, []byte(`,"gaps_us":[`)); at > 0 && bytes.IndexByte(line[at:], ']') == len(line)-at-2 {
		line = append(line[:at], '}')
	}
	err = jsonparser.ObjectEach(line, func(key, value []byte, _ jsonparser.ValueType, _ int) (err error) {
		switch string(key) {
		case "phase":
			for _, phase := range [...]Phase{Measured, WarmUp, CoolDown, Carried} {
				if string(value) == string(phase) {
					sample.Phase = phase
				}
			}
		case "start":
			sample.Start, err = jsonparser.ParseFloat(value)
		case "latency":
			sample.Latency, err = jsonparser.ParseFloat(value)
		case "error":
			sample.Failed, cancelled = len(value) > 0, string(value) == string(ClassCancelled)
		}
		return err
	})
	return sample, cancelled, err
}
